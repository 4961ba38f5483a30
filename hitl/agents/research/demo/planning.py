"""Makes a plan from the topics that a request names, and changes it as feedback asks."""

import re

from hitl.agents.research import words
from hitl.agents.research.demo.feedback import REMOVE, match, positions, wishes
from hitl.agents.research.job import MOST_STEPS, Plan, Step

_ADD = (
    r"(?:add|include|cover|look at|research) (?:an? |the )?"
    r"(?:(?:step|section) (?:on|about|for|to) |step: )?(.+?)(?: step)?"
    r"|(?:增加|添加|加上|加入|补充|加)(?:一个|一项|一步)?(?:步骤)?(?:关于)?(.+?)(?:的?步骤)?"
)
_CHANGE = r"(?:change|replace|rename) (.+?) (?:to|with|by) (.+)|[把将]?(.+?)(?:改为|改成|换成)(.+)"
_FIRST = r"(?:move|put|do) (.+?) (?:first|to the (?:top|start))|[把将](.+?)[放移]到最前面?"
_LAST = r"(?:move|put|do) (.+?) (?:last|to the end)|[把将](.+?)[放移]到最后面?"


def plan(request: str) -> Plan:
    """One step for each topic. Topics follow a colon, or are the request's own parts."""
    goal = words.one_line(request)
    subject = words.without_asking(request)
    listed = re.split(r":\s|：", subject, maxsplit=1)[-1]
    parts = re.split(r"[,;?\n，、；？。]|\.\s|\band\b|以及|和", listed)
    topics = [re.sub(r"^(?:[-*]|\d+[.)])\s", "", part.strip(" .!")) for part in parts]
    topics = list(dict.fromkeys(topic for topic in topics if words.terms(topic))) or [subject]
    if words.is_chinese(request):
        reasoning = "请求中的每个主题各占一步，每一步在资料中检索。"
    else:
        reasoning = "Each topic in your request is one step, which searches the sources for it."
    if len(topics) > MOST_STEPS:
        cut = f"只列出前 {MOST_STEPS} 个。", f" Only the first {MOST_STEPS} fit in a plan."
        reasoning += cut[not words.is_chinese(request)]
    return Plan(goal=goal, reasoning=reasoning, steps=[_step(t) for t in topics[:MOST_STEPS]])


def replan(old: Plan, feedback: str) -> Plan | None:
    """The plan with every wish followed, or None. Numbers mean the plan as it was shown."""
    titles = [step["title"] for step in old["steps"]]
    steps = dict(enumerate(old["steps"]))
    for count, wish in enumerate(wishes(feedback), len(titles)):
        if (said := match(REMOVE, wish)) and (meant := positions(said[0], titles)):
            steps = {n: step for n, step in steps.items() if n not in meant}
        elif len(said := match(_CHANGE, wish)) == 2 and (meant := positions(said[0], titles)):
            steps[meant[0]] = _step(said[1])
        elif (said := match(_FIRST, wish)) and (meant := positions(said[0], titles)):
            steps = {**{n: steps[n] for n in meant if n in steps}, **steps}
        elif (said := match(_LAST, wish)) and (meant := positions(said[0], titles)):
            steps |= {n: steps.pop(n) for n in meant if n in steps}
        elif (said := match(_ADD, wish)) and said[0]:
            steps[count] = _step(said[0])
        else:
            return None
    changed = list(steps.values())
    fits = 1 <= len(changed) <= MOST_STEPS and changed != old["steps"]
    return {**old, "steps": changed} if fits else None


def _step(topic: str) -> Step:
    title = words.clip(words.one_line(topic), 190)
    return Step(title=title[:1].upper() + title[1:], description="")
