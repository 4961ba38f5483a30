"""Plans and writes by rules, so that the research assistant works without a key."""

import re
from collections.abc import Sequence

from hitl.agents.research import report, splitting
from hitl.agents.research.job import MOST_STEPS, Passage, Plan, Report, Section, Step
from hitl.i18n import _


class DemoAuthor:
    """An `Author` that follows rules. It quotes what was found, and writes nothing of its own."""

    def label(self) -> str:
        return _("This is an extractive report: the demo model quotes the passages that it found.")

    async def plan(self, request: str, names: list[str]) -> Plan:
        return plan_by_rules(request)

    async def replan(self, plan: Plan, feedback: str) -> Plan | None:
        return replan_by_rules(plan, feedback)

    async def other_queries(self, step: Step) -> list[str]:
        return []

    async def write(self, goal: str, step: Step, found: list[Passage]) -> Section:
        text = report.quoted(found)
        return Section(title=step["title"], text=text, passages=found, notes=[], state="done")

    async def summarize(self, content: Report) -> Section | None:
        return None

    async def revise(self, content: Report, feedback: str) -> Report | None:
        return revise_by_rules(content, feedback)


_ADD = (
    r"(?:add|include|cover|look at|research) (?:an? |the )?"
    r"(?:(?:step|section) (?:on|about|for|to) |step: )?(.+?)(?: step)?"
    r"|(?:增加|添加|加上|加入|补充|加)(?:一个|一项|一步)?(?:步骤)?(?:关于)?(.+?)(?:的?步骤)?"
)
_CHANGE = r"(?:change|replace|rename) (.+?) (?:to|with|by) (.+)|[把将]?(.+?)(?:改为|改成|换成)(.+)"
_FIRST = r"(?:move|put|do) (.+?) (?:first|to the (?:top|start))|[把将](.+?)[放移]到最前面?"
_LAST = r"(?:move|put|do) (.+?) (?:last|to the end)|[把将](.+?)[放移]到最后面?"
# A comma may be inside a number, a full stop may end "U.S.", and 和 may be inside a word.
_BETWEEN_TOPICS = re.compile(
    r"[;?\n、；？。]|(?<!\d)[,，]|[,，](?!\d{3}(?!\d|年))(?<!\d,(?=\d))|(?<=\w{4})\.\s|\band\b|以及"
    r"|(?<=[ -~])和(?=[ -~])"
)


def plan_by_rules(request: str) -> Plan:
    """Plan one step for each topic. Topics follow a colon, or are the request's own parts."""
    goal = splitting.one_line(request)
    subject = splitting.without_opening(request)
    listed = re.split(r":\s|：", subject, maxsplit=1)[-1]
    parts = _BETWEEN_TOPICS.split(listed)
    topics = [re.sub(r"^(?:[-*]|\d+[.)])\s", "", part.strip(" .!")) for part in parts]
    topics = list(dict.fromkeys(topic for topic in topics if splitting.terms(topic))) or [subject]
    reasoning = _("Each topic in your request is one step, which searches the sources for it.")
    if len(topics) > MOST_STEPS:
        reasoning += " " + _("Only the first {count} fit in a plan.", count=MOST_STEPS)
    return Plan(goal=goal, reasoning=reasoning, steps=[_step(t) for t in topics[:MOST_STEPS]])


def replan_by_rules(old: Plan, feedback: str) -> Plan | None:
    """Follow every instruction, or return None. Numbers refer to the plan as it was shown."""
    titles = [step["title"] for step in old["steps"]]
    steps = dict(enumerate(old["steps"]))
    for count, instruction in enumerate(_instructions(feedback), len(titles)):
        if (said := _match(_REMOVE, instruction)) and (meant := _positions(said[0], titles)):
            steps = {n: step for n, step in steps.items() if n not in meant}
        elif len(said := _match(_CHANGE, instruction)) == 2 and (
            meant := _positions(said[0], titles)
        ):
            steps[meant[0]] = _step(said[1])
        elif (said := _match(_FIRST, instruction)) and (meant := _positions(said[0], titles)):
            steps = {**{n: steps[n] for n in meant if n in steps}, **steps}
        elif (said := _match(_LAST, instruction)) and (meant := _positions(said[0], titles)):
            steps |= {n: steps.pop(n) for n in meant if n in steps}
        elif (said := _match(_ADD, instruction)) and said[0]:
            steps[count] = _step(said[0])
        else:
            return None
    changed = list(steps.values())
    fits = 1 <= len(changed) <= MOST_STEPS and changed != old["steps"]
    return {**old, "steps": changed} if fits else None


def _step(topic: str) -> Step:
    title = splitting.clip(splitting.one_line(topic), 190)
    return Step(title=title[:1].upper() + title[1:], description="")


_TITLE = (
    r"(?:(?:change|set) the title to|(?:call|title|rename) (?:it|the report)(?: to)?|title:) (.+)"
    r"|[把将]?标题(?:改为|改成|换成)(.+)"
)
_SHORTER = (
    r"((?:make (?:it|the report) )?(?:much |a bit )?(?:shorter|briefer|more concise)"
    r"|shorten(?: it| the report)?|(?:it is |it's )?too long"
    r"|[把将]?(?:报告)?[写改]?得?更?(?:缩短|简短|精简|简洁|短|太长)(?:一点|一些|点|些|了)?)"
)


def revise_by_rules(old: Report, feedback: str, shorten: bool = True) -> Report | None:
    """Follow every instruction about the report, or return None."""
    titles = [section["title"] for section in old["sections"]]
    title, sections = old["title"], dict(enumerate(old["sections"]))
    for instruction in _instructions(feedback):
        if (said := _match(_TITLE, instruction)) and said[0]:
            title = splitting.clip(splitting.one_line(said[0]), 190)
        elif (said := _match(_REMOVE, instruction)) and (meant := _positions(said[0], titles)):
            sections = {n: section for n, section in sections.items() if n not in meant}
        elif shorten and _match(_SHORTER, instruction):
            sections = {n: _shorter(section) for n, section in sections.items()}
        else:
            return None
    new: Report = {**old, "title": title, "sections": list(sections.values())}
    return new if sections and new != old else None


def _shorter(section: Section) -> Section:
    """Keep only the best passage, and of that only the sentence that fits the heading best."""
    if not section["passages"]:
        return section
    best, terms = section["passages"][0], splitting.terms(section["title"])
    sentence = max(
        splitting.sentences(best["text"]),
        key=lambda text: sum(term[:5] in text.casefold() for term in terms),
    )
    return {**section, "text": report.quoted([{**best, "text": sentence}])}


_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
_COUNTS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_NUMBERS = {w: n for ws in (_ORDINALS, _COUNTS, "一二三四五六七八九十") for n, w in enumerate(ws)}
_FILLER = re.compile(
    r"\b(?:the|steps?|sections?|parts?|about|on)\b|#|^第|个?(?:步骤|部分|章节)|[步节]$|关于|的$",
    re.IGNORECASE,
)
_VERB = r"(?:add|include|remove|drop|delete|skip|change|replace|rename|move|make|shorten|call)\b"
_VERB_HAN = "增加|添加|加上|加入|补充|删|去掉|移除|把|将|缩短|标题"
_BETWEEN = re.compile(
    rf"[;；。\n]|[,.]?\s+(?:and |then |also )+(?={_VERB})|[,.]\s+(?={_VERB})"
    rf"|(?:[，,]|并且?|然后)+再?(?={_VERB_HAN})",
    re.IGNORECASE,
)
_POLITE = re.compile(r"^(?:(?:please|also|can you|could you)\s+|请|再)+|,? please$", re.IGNORECASE)
_REMOVE = r"(?:remove|drop|delete|skip|leave out) (.+)|(?:删除|删掉|去掉|移除|不要)(.+)"


def _instructions(feedback: str) -> list[str]:
    """Split the feedback into separate instructions."""
    parts = (_POLITE.sub("", part.strip(" .!?！？")) for part in _BETWEEN.split(feedback))
    return [part for part in parts if part]


def _match(pattern: str, instruction: str) -> list[str]:
    """Return the pattern's groups if the instruction matches it, or else an empty list."""
    found = re.fullmatch(pattern, instruction, re.IGNORECASE)
    return [group.strip(" \"'“”:：") for group in found.groups() if group] if found else []


def _positions(named: str, titles: Sequence[str]) -> list[int]:
    """Return the indexes of the items named by number or title, or none if any is unclear."""
    if (whole := _position(named, titles)) is not None:
        return [whole]
    found = [_position(part, titles) for part in re.split(r",? and |[,，、和]", named)]
    return [] if None in found else [position for position in found if position is not None]


def _position(named: str, titles: Sequence[str]) -> int | None:
    word = " ".join(_FILLER.sub("", named.strip()).casefold().split())
    if word in ("last", "last one", "最后", "最后一"):
        return len(titles) - 1
    number = int(word) - 1 if re.fullmatch(r"\d{1,4}", word) else _NUMBERS.get(word)
    if number is not None:
        return number if 0 <= number < len(titles) else None
    fitting = [n for n, title in enumerate(titles) if word and word in title.casefold()]
    return fitting[0] if len(fitting) == 1 else None
