"""Turns HTML into HTML that fetches nothing and hides no address, and checks its links."""

import re
from urllib.parse import urlsplit

import nh3
from lxml import etree, html

from hitl.explain.explanation import ActionWarning
from hitl.explain.previews.steps import quoted
from hitl.fields.hidden import reveal, without_hidden
from hitl.fields.shape import Path
from hitl.i18n import _

_TAGS = """
    b blockquote br caption code dd del div dl dt em h1 h2 h3 h4 h5 h6 hr i ins li ol p pre s span
    strong sub sup table tbody td tfoot th thead tr u ul
"""
_LONGEST_LINK = 1000
_CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f]")
_SPANS = {"td": {"colspan", "rowspan"}, "th": {"colspan", "rowspan"}, "ol": {"start"}}
_ADDRESSES = {"a": "href", "area": "href", "form": "action", "img": "src"}
_SCHEMES = nh3.ALLOWED_URL_SCHEMES | {"javascript", "vbscript", "data", "file", "cid"}
# Chinese and Japanese put no space between a sentence and an address.
_LETTER = r"[^\W\d_\u3040-\u9fff]"
_HOST = re.compile(
    rf"(https?://|www\.)?((?:(?:{_LETTER}|[\d-]){{1,63}}+\.){{1,8}}({_LETTER}{{2,24}}+|\d{{1,3}}+))"
    r"(?!@)(?:[/?][!-~]*)?",
    re.IGNORECASE,
)
# Without "www." or "https://", a text such as "report.pdf" names no site.
_COMMON_ENDINGS = """
    ai app at au be biz br ca ch cloud cn co com de dev dk edu es eu example fi fr gov hk ie in info
    io it jp kr me mx net nl no nz online org ru se sg shop site test tw uk us xyz za
"""


def inert(source: str, path: Path) -> tuple[str, tuple[ActionWarning, ...]]:
    """Return the HTML with each link and picture as text, and a warning for each false link."""
    tags = set(_TAGS.split())
    cleaned = nh3.clean(
        source.encode(errors="replace").decode(),
        tags=tags | set(_ADDRESSES),
        clean_content_tags={"script", "style", "title"},
        attributes=_SPANS | {tag: {key, "alt"} for tag, key in _ADDRESSES.items()},
        url_schemes=_SCHEMES,
    )
    parser = html.HTMLParser()
    root = html.fragment_fromstring(_CONTROL.sub("", cleaned), "div", parser=parser)
    if parser.error_log.filter_from_fatals():  # lxml drops what is nested too deeply.
        raise ValueError("The HTML could not be read whole.")
    links = [("".join(link.itertext()).strip(), link.get("href")) for link in root.iter("a")]
    for element in list(root.iter(*_ADDRESSES)):
        address, alt = element.get(_ADDRESSES[element.tag], "").strip(), element.get("alt", "")
        if element.tag == "img":
            element.tag = "i"
            element.text = _("[A picture, not loaded: {name}]", name=quoted(alt or address))
        elif address:
            text = "".join(element.itertext()).strip()
            element.tag = "u"
            if text != address:
                shown = etree.Element("code")
                shown.text, shown.tail, element.tail = address, element.tail, " "
                element.addnext(shown)
    text = nh3.clean(html.tostring(root, encoding="unicode"), tags=tags, attributes=_SPANS)
    return reveal(text), link_warnings([link for link in links if link[1]], path)


def link_warnings(links: list[tuple[str, str]], path: Path) -> tuple[ActionWarning, ...]:
    """Return a warning for each link whose text names a site that its address is not on."""
    texts = []
    for text, address in links:
        real = _host(address)
        for start, claimed, ending in _HOST.findall(without_hidden(text)[:_LONGEST_LINK]):
            names_site = start or ending.lower() in _COMMON_ENDINGS.split()
            claimed = _ascii(claimed).removeprefix("www.")
            if names_site and not f".{real}".endswith(f".{claimed}"):
                texts.append(
                    _(
                        "A link reads {text} but leads to {address}.",
                        text=quoted(text),
                        address=quoted(real or address),
                    )
                )
    return tuple(ActionWarning("link_mismatch", path, text) for text in dict.fromkeys(texts))[:3]


def _host(address: str) -> str:
    """Return the host that a browser or a mail program would go to."""
    try:
        parts = urlsplit(address.replace("\\", "/"))
    except ValueError:
        return ""
    return _ascii(
        parts.path.rpartition("@")[2] if parts.scheme == "mailto" else parts.hostname or ""
    )


def _ascii(host: str) -> str:
    """Return the host as it is looked up, which tells look-alike letters apart."""
    try:
        return host.rstrip(".").lower().encode("idna").decode()
    except UnicodeError:
        return host
