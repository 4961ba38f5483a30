"""Draws all text that a person, a model or a tool wrote: as written, fetching nothing.

Streamlit reads labels, captions and alerts as Markdown, where an image loads unasked and
`2*3*4` shows as `234`. So such text reaches a page only through this module.
"""

import html
import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import Literal

import streamlit as st
from markdown_it import MarkdownIt
from markdown_it.token import Token

from hitl.i18n import _

# A `problem` is announced by screen readers at once. A `warning` looks the same, and is not.
Tone = Literal[
    "plain", "quiet", "strong", "title", "heading", "problem", "warning", "added", "removed"
]
Span = tuple[str, Tone]

_markdown = MarkdownIt("commonmark", {"html": False, "breaks": True})
_markdown.enable(["table", "strikethrough"]).disable("image")
# For text that someone decides on. The rules that are off would hide an address or a character.
_faithful = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable("table")
_faithful.disable(["image", "link", "autolink", "reference", "entity", "escape", "code"])
_SURELY_MARKDOWN = re.compile(
    r"^ *+(#{1,6} \S|```|\|? *+:?-{3,}+:? *+\|)|(?<![\w*/])\*\*[^\s*/][^*\n]*\*\*(?![*/])",
    re.MULTILINE,
)

# No more than Markdown needs: screen readers get a label with its backslashes.
_MARKUP = re.compile(r"[\\`*_\[\]<>&~$|#]|^[-+]|(?<=\d)[.)](?= |$)")
# Streamlit turns these into arrows, icons and links even when escaped. A word joiner, which
# has no width, keeps it from seeing them.
_REWRITTEN = re.compile(r"<(?=[-=])|-(?=[->])|[>~](?==)|:(?=\S)|www(?=\.)|@(?=\w)")
_TAGS: dict[Tone, str] = {"added": "ins", "removed": "del"}
_ROLES: dict[Tone, str] = {
    "problem": ' role="alert"',
    "title": ' role="heading" aria-level="1"',
    "heading": ' role="heading" aria-level="2"',
}

_MAX_LENGTH = 200_000

ASSISTANT = ":material/smart_toy:"
PERSON = ":material/person:"


def label(text: str) -> str:
    """Return the text, made safe for a Streamlit label, tooltip, caption or alert."""
    joined = _REWRITTEN.sub("\\g<0>\u2060", " ".join(_encodable(text).split()))
    return _MARKUP.sub(r"\\\g<0>", joined)


def write(text: str, tone: Tone = "plain") -> None:
    """Draw the text exactly, with its spaces and line breaks."""
    spans([(text, tone)])


def spans(parts: list[Span]) -> None:
    """Draw one paragraph from pieces of exact text, each in its own tone."""
    st.html(f'<div class="hitl-text">{_spans(parts)}</div>')


def fold(summary: list[Span], inside: str) -> None:
    """Draw one line that opens to more exact text."""
    if not inside:
        spans(summary)
        return
    line = _spans(summary)
    more = f'<div class="hitl-text">{_span(truncated(inside), "plain")}</div>'
    st.html(f'<details class="hitl-fold"><summary>{line}</summary>{more}</details>')


def picture(data_url: str) -> None:
    """Draw a picture that came inside a message."""
    if data_url.startswith("data:image/"):
        alt = html.escape(_("A picture"))
        st.html(f'<img class="hitl-picture" alt="{alt}" src="{html.escape(data_url)}">')


def link(text: str, address: str) -> None:
    """Draw a link to one of our own addresses."""
    anchor = f'<a href="{html.escape(address)}" target="_blank" rel="noopener">'
    st.html(f'<div class="hitl-link">{anchor}{_span(text, "plain")}</a></div>')


def prose(text: str) -> None:
    """Draw a model's Markdown, with no raw HTML and no images."""
    body = _markdown.render(_encodable(text))
    body = body.replace("<a href=", '<a target="_blank" rel="noopener noreferrer" href=')
    st.html(f'<div class="hitl-prose">{body}</div>')


def description(text: str) -> None:
    """Draw an action's description: as inert Markdown if it plainly is that, or else exactly."""
    if not is_markdown(text):
        write(text)
        return
    tokens = _parse_description(text)
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):
            token.tag = "h3"  # under the card's own heading, and no larger
        if token.type == "heading_open":
            token.attrSet("style", "font-size: 1rem; padding: 0 0 0.5rem")
    body = _faithful.renderer.render(tokens, _faithful.options, {})
    st.html(f'<div class="hitl-prose">{body}</div>')


def without_marks(text: str) -> str:
    """Return the words that `description` would draw, for a place that shows only plain text."""
    if not is_markdown(text):
        return text
    blocks = []
    for token in _parse_description(text):
        inline = token.children or []
        words = ("\n" if one.type.endswith("break") else one.content for one in inline)
        blocks.append("".join(words) if inline else token.content)
    return "\n".join(filter(None, blocks))


def is_markdown(text: str) -> bool:
    """Return whether the text has a Markdown heading, code block, table or bold phrase."""
    return bool(_SURELY_MARKDOWN.search(text))


def _parse_description(text: str) -> list[Token]:
    tokens = _faithful.parse(_encodable(textwrap.dedent(text)))
    for token in tokens:
        _keep_literal_marks(token.children or [])
    return tokens


def _keep_literal_marks(tokens: list[Token]) -> None:
    """Turn emphasis back into text where it is likelier `2*3*4`, `*.txt,*.md` or `__init__`."""
    literal = []
    for before, token, after in zip([None, *tokens], tokens, [*tokens[1:], None], strict=False):
        if token.type in ("em_open", "strong_open"):
            inside_word = bool(before and re.search(r"[0-9A-Za-z/.]$", before.content))
            pattern = bool(after and after.content.startswith((".", "/")))
            literal.append(token.markup == "__" or inside_word or pattern)
            keep = literal[-1]
        else:
            keep = token.type in ("em_close", "strong_close") and literal.pop()
        if keep:
            token.type, token.content = "text", token.markup


def code(text: str) -> None:
    """Draw technical text in a block that scrolls."""
    st.html(f'<pre class="hitl-code" tabindex="0">{escape(truncated(text))}</pre>')


def warnings(sentences: Iterable[str]) -> None:
    """Draw a box of warnings, each with a sign that does not depend on colour."""
    sign = f'<span role="img" aria-label="{escape(_("Warning"))}">⚠</span>'
    lines = "".join(f"<div>{sign}<span>{escape(sentence)}</span></div>" for sentence in sentences)
    st.html(f'<div class="hitl-warnings" role="alert">{lines}</div>')


def steps(parts: Sequence[Span]) -> None:
    """Draw sentences as a list, numbered if there are several."""
    items = "".join(f"<li>{_span(*part)}</li>" for part in parts)
    st.html(f'<ol class="hitl-steps">{items}</ol>')


def diff(lines: Iterable[tuple[str, list[Span]]]) -> None:
    """Draw a diff. Each line has its mark: `same`, `added`, `removed` or `gap`."""
    labels = {"added": ("+", _("New line")), "removed": ("−", _("Removed line"))}
    rows = []
    for mark, parts in lines:
        sign, label = labels.get(mark, ("", ""))
        named = f' role="img" aria-label="{escape(label)}"' if label else ""
        body = f"<span{named}>{sign}</span><span>{_spans(parts)}</span>"
        rows.append(f'<div class="hitl-diff-{escape(mark)}">{body}</div>')
    st.html(f'<div class="hitl-panel hitl-diff">{"".join(rows)}</div>')


def document(cleaned: str, headers: Iterable[tuple[str, str]] = ()) -> None:
    """Draw a message or a document. `cleaned` must be HTML that a preview has made safe."""
    rows = "".join(f"<dt>{escape(name)}</dt><dd>{escape(value)}</dd>" for name, value in headers)
    body = f'<div class="hitl-prose">{_encodable(cleaned)}</div>'
    st.html(f'<div class="hitl-panel hitl-document">{rows and f"<dl>{rows}</dl>"}{body}</div>')


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Draw a table of exact text, which scrolls if it is wide."""
    head = "".join(f'<th scope="col">{escape(name)}</th>' for name in columns)
    cells = ("".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows)
    body = "".join(f"<tr>{row}</tr>" for row in (head, *cells) if row)
    st.html(f'<div class="hitl-prose hitl-table" tabindex="0"><table>{body}</table></div>')


def _spans(parts: Iterable[Span]) -> str:
    return "".join(_span(text, tone) for text, tone in parts)


def escape(text: str) -> str:
    """Return the text, made safe for HTML."""
    return html.escape(_encodable(text))


def _span(text: str, tone: Tone) -> str:
    tag = _TAGS.get(tone, "span")
    role = _ROLES.get(tone, "")
    return f'<{tag} class="hitl-{tone}"{role}>{escape(text)}</{tag}>'


def truncated(text: str) -> str:
    """Return the start of a very long text. This is not for text that someone decides on."""
    more = len(text) - _MAX_LENGTH
    if more <= 0:
        return text
    count = f"{more:,}"
    return text[:_MAX_LENGTH] + "\n" + _("… and {count} more characters", count=count)


def _encodable(text: str) -> str:
    """Return the text with lone surrogates spelled out, since a browser cannot be sent one."""
    return text.encode("utf-8", "backslashreplace").decode()
