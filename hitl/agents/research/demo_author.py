"""Plans and writes by rules, so that the research assistant works without a key."""

import re

from hitl.agents.research import delivery, job, splitting
from hitl.agents.research.job import MOST_STEPS, Passage, Plan, Report, Section, Step
from hitl.i18n import _


class Author:
    """Plans by rules, and only quotes what was found. Call it `in_language`."""

    def label(self) -> str:
        """Return the sentence in which the report says how it was made."""
        return _("This is an extractive report: the demo model quotes the passages that it found.")

    async def plan(self, request: str, names: list[str]) -> Plan:
        """Return a first plan, given the names of some documents."""
        return plan_by_rules(request)

    async def replan(self, plan: Plan, feedback: str) -> Plan | None:
        """Return the plan after feedback, or None if the feedback could not be followed."""
        return replan_by_rules(plan, feedback)

    async def other_queries(self, step: Step) -> list[str]:
        """Return more queries for a step whose own words found nothing."""
        return []

    async def write(self, goal: str, step: Step, found: list[Passage]) -> Section:
        """Write a step's section from its passages."""
        text = job.quoted(found)
        return Section(title=step["title"], text=text, passages=found, notes=[], state="done")

    async def summarize(self, content: Report) -> Section | None:
        """Return a summary of the sections, if there should be one."""
        return None

    async def revise(self, content: Report, feedback: str) -> Report | None:
        """Return the report after feedback, or None if the feedback could not be followed."""
        return revise_by_rules(content, feedback)


_WORD = r"(?!(?:please|thanks|too|instead|first|last|step)\b)(?:[^\W一-鿿]|\b[-'’])+"
# New words are in quotation marks, or are too few to hold a second instruction.
_WORDS = (
    r'(?:["“](?P<quoted>[^"“” ][^"“”]*)["”]'
    rf"|(?P<plain> ?{_WORD}(?: {_WORD})?|(?:(?![吧谢])[一-鿿]){{1,4}}(?:分析)?))"
)
_NUMBER = r" ?(?P<number>[1-9]\d?|[一二三四五六七八九十]) ?"
# A comma may be inside a number, a full stop may end "U.S.", and 和 may be inside a word.
_BETWEEN_TOPICS = re.compile(
    r"[;?\n、；？。]|(?<!\d)[,，]|[,，](?!\d{3}(?!\d|年))(?<!\d,(?=\d))|(?<=\w{4})\.\s|\band\b|以及"
    r"|(?<=[ -~])和|(?<=\w\w)(?<![温共饱缓柔总调亲中])和(?![平谐解])(?=[ -~]|\w\w)"
)


def plan_by_rules(request: str) -> Plan:
    """Plan one step for each topic. Topics follow a colon, or are the request's own parts."""
    goal = splitting.one_line(request)
    subject = splitting.without_opening(request)
    listed = re.split(r":\s|：", subject, maxsplit=1)[-1]
    parts = _BETWEEN_TOPICS.split(listed)
    topics = [re.sub(r"^(?:[-*]|\d+[.)])\s", "", part.strip(" .!")) for part in parts]
    topics = list(dict.fromkeys(topic for topic in topics if splitting.terms(topic)))
    topics = [topic for topic in topics if not delivery.unclear_recipient(topic)] or [subject]
    reasoning = _("Each topic in your request is one step, which searches the sources for it.")
    if len(topics) > MOST_STEPS:
        reasoning += " " + _("Only the first {count} fit in a plan.", count=MOST_STEPS)
    return Plan(goal=goal, reasoning=reasoning, steps=[_step(t) for t in topics[:MOST_STEPS]])


def replan_by_rules(old: Plan, feedback: str) -> Plan | None:
    """Follow feedback that is one known instruction and nothing else, or return None."""
    steps = list(old["steps"])
    try:
        if said := _match(feedback, f"add (?:an? )?{_WORDS}", f"(?:增加|添加){_WORDS}"):
            steps.append(_step(_words(said)))
        elif said := _match(feedback, f"remove step{_NUMBER}", f"删除第{_NUMBER}步"):
            del steps[_index(said)]
        elif said := _match(
            feedback, f"change step{_NUMBER}to {_WORDS}", f"把第{_NUMBER}步改[为成]{_WORDS}"
        ):
            steps[_index(said)] = _step(_words(said))
        elif said := _match(feedback, f"move step{_NUMBER}first", f"把第{_NUMBER}步移到最前面"):
            steps.insert(0, steps.pop(_index(said)))
    except IndexError:
        return None
    fits = 1 <= len(steps) <= MOST_STEPS and steps != old["steps"]
    return {**old, "steps": steps} if fits else None


def _step(topic: str) -> Step:
    title = splitting.clip(splitting.one_line(topic), 190)
    return Step(title=title[:1].upper() + title[1:], description="")


def revise_by_rules(old: Report, feedback: str, shorten: bool = True) -> Report | None:
    """Follow feedback that is one known instruction and nothing else, or return None."""
    title, sections = old["title"], old["sections"]
    if said := _match(feedback, f"change the title to {_WORDS}", f"把?标题改[为成]{_WORDS}"):
        title = splitting.clip(_words(said), 190)
    elif said := _match(feedback, f"remove section{_NUMBER}", f"删除第{_NUMBER}节"):
        sections = [section for n, section in enumerate(sections) if n != _index(said)]
    elif shorten and _match(feedback, "make it shorter", "缩短一点"):
        sections = [_shorter(section) for section in sections]
    new: Report = {**old, "title": title, "sections": sections}
    return new if title and sections and new != old else None


def _shorter(section: Section) -> Section:
    """Keep only the best passage, and of that only the sentence that fits the heading best."""
    if not section["passages"]:
        return section
    best, terms = section["passages"][0], splitting.terms(section["title"])
    sentence = max(
        splitting.sentences(best["text"]),
        key=lambda text: sum(term[:5] in text.casefold() for term in terms),
    )
    return {**section, "text": job.quoted([{**best, "text": sentence}])}


def _match(feedback: str, *forms: str) -> re.Match[str] | None:
    text = splitting.one_line(feedback)
    found = (re.fullmatch(f"(?:please |请)?{form}[.。]?", text, re.IGNORECASE) for form in forms)
    return next(filter(None, found), None)


def _words(said: re.Match[str]) -> str:
    return splitting.one_line(said["quoted"] or said["plain"])


def _index(said: re.Match[str]) -> int:
    number = said["number"]
    return int(number) - 1 if number.isdecimal() else "一二三四五六七八九十".index(number)
