"""Turns HTML into HTML that fetches nothing and hides no address, and checks its links."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from html import unescape
from urllib.parse import urlsplit

import nh3
from babel import Locale
from lxml import etree, html
from markdown_it import MarkdownIt

from hitl.explain.arguments import EMAIL, word_set
from hitl.explain.explanation import ActionWarning
from hitl.explain.previews.steps import quoted
from hitl.forms.hidden import reveal, without_hidden
from hitl.forms.shape import Path
from hitl.i18n import _

_TAGS = """
    b blockquote br caption code dd del div dl dt em h1 h2 h3 h4 h5 h6 hr i ins li ol p pre s span
    strong sub sup table tbody td tfoot th thead tr u ul
"""
_LONGEST_LINK = 1000
_CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f]")
_SPANS = {"td": {"colspan", "rowspan"}, "th": {"colspan", "rowspan"}, "ol": {"start"}}
_ADDRESSES = {"a": "href", "area": "href", "form": "action", "img": "src"}
# Chinese and Japanese put no space between a sentence and an address.
_LETTER = r"[^\W\d_\u3040-\u9fff]"
_HOST = re.compile(
    rf"(https?://|www\.)?((?:(?:{_LETTER}|[\d-]){{1,63}}+\.){{1,8}}({_LETTER}{{2,24}}+|\d{{1,3}}+))"
    r"(?!@)([/?][!-~]*)?",
    re.IGNORECASE,
)
# Without "www.", "https://" or a path, a text such as "report.pdf" names no site. Nor does one that
# ends in a country's code which is better known as a file's ending.
_ENDINGS = word_set(
    "app bank biz cloud com dev edu example gov info net online org shop site store test uk xyz"
)
_ENDINGS |= {code.lower() for code in map(str, Locale("en").territories) if code.isalpha()}
_ENDINGS -= word_set("cc md ml mm pm ps py rs sh so tf")
_SCHEME = re.compile(r"(?<![a-z\d+.-])[a-z][a-z\d+.-]{0,40}(?=:)")
# What stands before the "@" is a user's name, and the site comes after it.
_DISGUISED = re.compile(r"https?://[^\s/?#@<>\"]{1,200}@[^\s/?#<>\"]+", re.IGNORECASE)
# Chat programs draw `<address|text>` as a link.
_CHAT_LINK = re.compile(r"<(\w+:[^<>|\s]+)\|([^<>\n]+)>")
_MARKDOWN = MarkdownIt("commonmark", {"html": False})


def inert(source: str, path: Path) -> tuple[str, tuple[ActionWarning, ...]]:
    """Return the HTML with each link and picture as text, and a warning for each false link."""
    tags = set(_TAGS.split())
    cleaned = nh3.clean(
        source.encode(errors="replace").decode(),
        tags=tags | set(_ADDRESSES),
        clean_content_tags={"script", "style", "title"},
        attributes=_SPANS | {tag: {key, "alt"} for tag, key in _ADDRESSES.items()},
        # Every address is shown as text, so none may be dropped for its scheme.
        url_schemes=set(_SCHEME.findall(re.sub("[\t\r\n]", "", unescape(source)).lower())),
    )
    parser = html.HTMLParser()
    root = html.fragment_fromstring(_CONTROL.sub("", cleaned), "div", parser=parser)
    if parser.error_log.filter_from_fatals():  # lxml drops what is nested too deeply.
        raise ValueError("The HTML could not be read whole.")
    links = [
        ("".join(link.xpath(".//text() | .//@alt")).strip(), link.get(_ADDRESSES[link.tag]))
        for link in root.iter("a", "form")
    ]
    links += links_in("\n".join(root.itertext()))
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


def links_in(text: str) -> Iterator[tuple[str, str]]:
    """Yield the text and the address of each link that a chat or a mail program may draw."""
    yield from ((words, address) for address, words in _CHAT_LINK.findall(text))
    yield from ((address, address) for address in _DISGUISED.findall(text))
    if re.search(r"\][(:]", text):
        drawn = html.fragment_fromstring(_CONTROL.sub("", _MARKDOWN.render(text)), "div")
        yield from (("".join(link.itertext()), link.get("href")) for link in drawn.iter("a"))


def link_warnings(links: Iterable[tuple[str, str]], path: Path) -> tuple[ActionWarning, ...]:
    """Return a warning for each link whose text names a site or a mailbox other than its own."""
    texts = [
        _("A link reads {text} but leads to {address}.", text=quoted(text), address=quoted(real))
        for text, address in links
        if (real := _other_target(text, address))
    ]
    return tuple(ActionWarning("link_mismatch", path, text) for text in dict.fromkeys(texts))[:3]


def _other_target(text: str, address: str) -> str:
    """Return where the link goes, if its text names another place, and otherwise ""."""
    text = unicodedata.normalize("NFKC", without_hidden(text)[:_LONGEST_LINK])
    host = _host(address)
    if address.lower().startswith("mailto:") and (named := EMAIL.findall(text.lower())):
        return "" if EMAIL.findall(address.lower())[:1] == named[:1] else address[7:]
    if _DISGUISED.match(text):
        text = text.partition("@")[0]
    for start, claimed, ending, rest in _HOST.findall(text):
        # A letter from another alphabet in the ending makes a look-alike of a site's name.
        is_mixed = not ending.isascii() and bool(re.search("[A-Za-z]", ending))
        has_path = rest.startswith("/") and len(ending) > 2 and ending.isalpha()
        is_site = start or is_mixed or has_path or ending.lower() in _ENDINGS
        if is_site and not f".{host}".endswith("." + _ascii(claimed).removeprefix("www.")):
            return host or address
    return ""


def _host(address: str) -> str:
    """Return the host that a browser or a mail program would go to, or "" if there is none."""
    try:
        parts = urlsplit(address.replace("\\", "/"))
    except ValueError:
        return ""
    if parts.scheme == "mailto":
        return _ascii(parts.path.rpartition("@")[2])
    return _ascii(parts.hostname or "") if parts.scheme in ("", "http", "https", "ftp") else ""


def _ascii(host: str) -> str:
    """Return the host as it is looked up, which tells look-alike letters apart."""
    try:
        return host.rstrip(".").lower().encode("idna").decode()
    except UnicodeError:
        return host
