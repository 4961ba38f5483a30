"""Reads Markdown as the words that it shows, a section for each heading."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt

from hitl.agents.research.reading import web
from hitl.agents.research.reading.sections import Section, by_heading, text_of, tidy

_FRONT_MATTER = re.compile(r"\A---\n(\w[\w-]*:.*?)\n---$", re.DOTALL | re.MULTILINE)
# Any other word in angle brackets is likelier a placeholder, as in "Dear <name>".
_NOT_A_TAG = re.compile(
    r"<(?!/?(?:a|b|blockquote|br|center|code|dd|del|details|div|dl|dt|em|h[1-6]|hr|i|img|kbd|li"
    r"|ol|p|picture|pre|source|span|strong|sub|summary|sup|table|tbody|td|th|thead|tr|u|ul)[\s/>]"
    r"|(script|style)\b[^<]*</\1>|/script>|/style>|!--)",
    re.IGNORECASE,
)


def sections(data: bytes) -> Iterator[Section]:
    """The file's sections."""
    source = _FRONT_MATTER.sub(r"\1\n", tidy(text_of(data)))
    parser = MarkdownIt("commonmark", {"breaks": True}).enable("table")
    tokens = parser.parse(source)
    for block in tokens:
        for token in [block, *(block.children or [])]:
            if token.type.startswith("html_") and not re.match("</?(script|style)", token.content):
                token.content = _NOT_A_TAG.sub("&lt;", token.content)
    return by_heading(web.paragraphs(parser.renderer.render(tokens, parser.options, {})))
