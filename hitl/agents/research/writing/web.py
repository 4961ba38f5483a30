"""Writes a report as one HTML page that loads nothing."""

from html import escape

from hitl.agents.research.writing.parsing import CHINESE, PARSER, one_line, tokens

_STYLE = """
body { max-width: 46rem; margin: 2rem auto; padding: 0 1rem; color: #1f2328; background: #fff;
  font: 16px/1.6 system-ui, sans-serif; overflow-wrap: break-word; }
h1, h2, h3 { line-height: 1.25; }
blockquote { margin-left: 0; padding-left: 1rem; border-left: 3px solid #c8ccd0; color: #4b535b; }
pre { padding: .75rem; background: #f3f4f6; white-space: pre-wrap; }
table { display: block; overflow-x: auto; border-collapse: collapse; }
th, td { padding: .3rem .6rem; border: 1px solid #c8ccd0; text-align: left; }
th { background: #f3f4f6; }
"""


def write(title: str, markdown: str) -> bytes:
    """The page, in UTF-8."""
    body = PARSER.renderer.render(tokens(title, markdown), PARSER.options, {})
    # Without a language, a browser may draw Chinese characters in their Japanese forms.
    language = ' lang="zh"' if len(CHINESE.findall(markdown)) > len(markdown) / 10 else ""
    return f"""<!doctype html>
<html{language}>
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{escape(one_line(title))}</title>
<style>{_STYLE}</style>
</head>
<body>
{body}</body>
</html>
""".encode()
