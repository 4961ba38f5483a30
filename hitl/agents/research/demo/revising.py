"""Changes an extractive report as feedback asks, with no new research."""

from hitl.agents.research import report, words
from hitl.agents.research.demo.feedback import REMOVE, match, positions, wishes
from hitl.agents.research.job import Draft, Section

_TITLE = (
    r"(?:(?:change|set) the title to|(?:call|title|rename) (?:it|the report)(?: to)?|title:) (.+)"
    r"|[把将]?标题(?:改为|改成|换成)(.+)"
)
_SHORTER = (
    r"((?:make (?:it|the report) )?(?:much |a bit )?(?:shorter|briefer|more concise)"
    r"|shorten(?: it| the report)?|(?:it is |it's )?too long"
    r"|[把将]?(?:报告)?[写改]?得?更?(?:缩短|简短|精简|简洁|短|太长)(?:一点|一些|点|些|了)?)"
)


def revise(old: Draft, feedback: str, shorten: bool = True) -> Draft | None:
    """The draft with every wish followed, or None."""
    titles = [section["title"] for section in old["sections"]]
    title, sections = old["title"], dict(enumerate(old["sections"]))
    for wish in wishes(feedback):
        if (said := match(_TITLE, wish)) and said[0]:
            title = words.clip(words.one_line(said[0]), 190)
        elif (said := match(REMOVE, wish)) and (meant := positions(said[0], titles)):
            sections = {n: section for n, section in sections.items() if n not in meant}
        elif shorten and match(_SHORTER, wish):
            sections = {n: _shorter(section) for n, section in sections.items()}
        else:
            return None
    new: Draft = {**old, "title": title, "sections": list(sections.values())}
    return new if sections and new != old else None


def _shorter(section: Section) -> Section:
    """Only the best passage, and of that only the sentence that fits the heading best."""
    if not section["passages"]:
        return section
    best, terms = section["passages"][0], words.terms(section["title"])
    sentence = max(
        words.sentences(best["text"]),
        key=lambda text: sum(term[:5] in text.casefold() for term in terms),
    )
    return {**section, "text": report.quoted([{**best, "text": sentence}])}
