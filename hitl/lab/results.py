"""What replays found: in one replay, in several of one scenario, and between two versions."""

from collections import Counter
from dataclasses import dataclass, field, replace
from math import comb
from typing import Any, Literal, get_args

from hitl.i18n import N_, _
from hitl.lab.scenario import Scenario

# "unchecked" took the saved actions, and has reworded text that nobody has compared yet.
Verdict = Literal["departed", "unjudged", "unchecked", "passed"]  # the worst first
Change = Literal["better", "worse", "same", "unchecked", "unclear", "unjudged", "broken"]
COMPARED_RUNS = 5
_BY_CHANCE = 0.05  # a difference counts if chance alone gives it at most this often


@dataclass(eq=False)
class Departure(Exception):
    """The first difference from the scenario. `detail` is a diff, or what the agent said.

    `fix` holds the keys that the step needs to expect what happened, with None for a key to drop.
    It is empty if the whole step must go, and None if no change to the step would do.
    `unanswered` is an unreviewed call that the file has no answer for, which may be no fault.
    """

    line: int
    cause: str
    detail: str = ""
    fix: dict[str, Any] | None = None
    unanswered: dict[str, Any] | None = None

    def __str__(self) -> str:
        return f"line {self.line}: {self.cause}\n{self.detail}".rstrip()


@dataclass
class Prose:
    """A text that may be reworded. `same` is None until a judge or a person has compared it."""

    line: int
    argument: str  # empty for a reply
    saved: str
    actual: str
    same: bool | None = None
    judge: str = ""
    reason: str = ""
    marked_by: str = ""

    @property
    def is_reworded(self) -> bool:
        """Whether the words differ at all."""
        return self.saved.split() != self.actual.split()

    @property
    def status(self) -> str:
        """Who compared the two texts, and what they found."""
        if self.same is None:
            return f"{_('Not checked.')} {self.reason}".strip()
        who = self.marked_by or _("The model {model}", model=self.judge)
        found = N_("{who} finds that it says the same.") if self.same else _DIFFERS
        return f"{_(found, who=who)} {self.reason}".strip()

    def __str__(self) -> str:
        what = f"“{self.argument}”" if self.argument else "the reply"
        texts = f"saved:  {self.saved.rstrip()}\nactual: {self.actual.rstrip()}"
        return f"line {self.line}: {what} has other words. {self.status}\n{texts}"


_DIFFERS = N_("{who} finds that it says something else.")
CHECKS_NOTHING = N_("Nothing was checked, so this is no pass.")


@dataclass
class Result:
    """One replay. `calls` has each different call or review that the agent asked for."""

    has_checks: bool
    departure: Departure | None = None
    prose: list[Prose] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    tokens: int = 0
    seconds: float = 0.0

    @property
    def checked_nothing(self) -> bool:
        """Whether it ran to the end without anything being compared."""
        compared = any(one.same is not None for one in self.prose)
        return not (self.has_checks or self.departure or compared)

    @property
    def verdict(self) -> Verdict:
        """Whether it passed. A judge that was asked and gave no verdict leaves it unjudged."""
        if self.departure:
            return "unjudged" if self.departure.unanswered else "departed"
        if any(one.same is False for one in self.prose):
            return "departed"
        waiting = [one for one in self.prose if one.same is None]
        if self.checked_nothing or any(one.judge for one in waiting):
            return "unjudged"
        return "unchecked" if waiting else "passed"

    @property
    def findings(self) -> list[str]:
        """All that a tester should read about it."""
        found = [self.departure, *(one for one in self.prose if one.is_reworded)]
        return [str(one) for one in found if one] + [_(CHECKS_NOTHING)] * self.checked_nothing


@dataclass(frozen=True)
class Version:
    """What to play a scenario on. The agent and the context's values replace the file's own."""

    agent: str | None = None
    context: dict[str, Any] = field(default_factory=dict)

    def applied(self, scenario: Scenario) -> Scenario:
        """Return the scenario for this version."""
        context = {**(scenario.context or {}), **self.context}
        return replace(scenario, agent=self.agent or scenario.agent, context=context or None)


@dataclass
class Trial:
    """The replays of one scenario on one version. `error` says why they could not be played."""

    name: str
    version: Version
    text: str = ""  # the file as it was played
    results: list[Result] = field(default_factory=list)
    error: str | None = None

    def count(self, *verdicts: Verdict) -> int:
        """Return how many replays had one of these verdicts."""
        return sum(one.verdict in verdicts for one in self.results)

    @property
    def judged(self) -> int:
        """The number of replays whose actions could be judged."""
        return len(self.results) - self.count("unjudged")

    @property
    def held(self) -> int:
        """The number of replays that passed, or will if their text is found to be right."""
        return self.count("passed", "unchecked")

    @property
    def verdict(self) -> Verdict | Literal["broken"]:
        """The worst of the replays' verdicts."""
        found: list[Verdict] = [one for one in get_args(Verdict) if self.count(one)]
        return "broken" if self.error else found[0] if found else "unjudged"

    @property
    def rate(self) -> str:
        """The pass rate in words. It has no percentage while some text is not checked."""
        parts, passed, unchecked = [], self.count("passed"), self.count("unchecked")
        if self.judged > unchecked:
            words = _("{passed} of {tries} passed", passed=passed, tries=self.judged)
            parts.append(words if unchecked else f"{words} ({passed / self.judged:.0%})")
        if unchecked:
            words = N_("{count} of {tries} passed on actions alone, with text that is not checked")
            parts.append(_(words, count=unchecked, tries=self.judged))
        if unjudged := self.count("unjudged"):
            parts.append(_("{count} could not be judged", count=unjudged))
        return ", ".join(parts) or _("Not run")

    @property
    def seconds(self) -> float:
        """The time that all the replays took."""
        return sum(one.seconds for one in self.results)

    @property
    def models(self) -> str:
        """The names that the providers gave for the models that ran."""
        return ", ".join(sorted({model for one in self.results for model in one.models}))

    @property
    def cost(self) -> str:
        """The mean time and tokens of a replay, in words."""
        runs = len(self.results) or 1
        seconds = f"{self.seconds / runs:.1f}"
        if tokens := round(sum(one.tokens for one in self.results) / runs):
            return _("{seconds} s and {tokens} tokens a run.", seconds=seconds, tokens=tokens)
        return _("{seconds} s a run; no tokens were reported.", seconds=seconds)


_CONCLUSIONS: dict[Change, str] = {
    "better": N_("The new version is better."),
    "worse": N_("The new version is worse."),
    "same": N_("Neither version did better."),
    "unchecked": N_("Neither version did better."),
    "unclear": N_("The difference is too small for this many runs to tell."),
    "unjudged": N_("Too many runs could not be judged to compare the versions."),
    "broken": N_("One of the versions could not be run."),
}


@dataclass(frozen=True)
class Comparison:
    """One scenario's replays on two versions."""

    old: Trial
    new: Trial

    @property
    def verdict(self) -> Change:
        """How the new version did. From always passing to never counts, however few the runs."""
        if self.old.error or self.new.error:
            return "broken"
        if not (self.old.judged and self.new.judged):
            return "unjudged"
        old, new = (trial.held / trial.judged for trial in (self.old, self.new))
        if old != new and (abs(new - old) == 1 or self._chance <= _BY_CHANCE):
            return "better" if new > old else "worse"
        if self.new.count("unjudged") > self.old.count("unjudged"):
            return "unjudged"
        return "unclear" if old != new else "unchecked" if self.has_unchecked else "same"

    @property
    def has_unchecked(self) -> bool:
        """Whether a mark on some text could still change the verdict."""
        return bool(self.old.count("unchecked") or self.new.count("unchecked"))

    @property
    def conclusion(self) -> str:
        """The verdict in sentences, with what it leaves open."""
        said = [_(_CONCLUSIONS[self.verdict])]
        if self.verdict in ("better", "worse") and self._chance > _BY_CHANCE:
            said.append(_("These are too few runs to tell that from chance."))
        if self.has_unchecked:
            said.append(_("Some text is not checked, and that could change the result."))
        return " ".join(said)

    @property
    def seconds(self) -> float:
        """The time that the replays of both took."""
        return self.old.seconds + self.new.seconds

    @property
    def differing_calls(self) -> list[list[str]]:
        """For each version, the calls that it made in more runs than the other, with how many."""
        old, new = (Counter(c for r in t.results for c in r.calls) for t in (self.old, self.new))
        return [
            [f"{own[call]} × {call[:300]}{'…' * (len(call) > 300)}" for call in own - other]
            for own, other in ((old, new), (new, old))
        ]

    @property
    def _chance(self) -> float:
        """How often equal versions would differ this much: Fisher's exact test, one-sided."""
        low, high = sorted((self.old, self.new), key=lambda trial: trial.held / trial.judged)
        held = low.held + high.held
        ways = sum(comb(low.judged, n) * comb(high.judged, held - n) for n in range(low.held + 1))
        return ways / comb(low.judged + high.judged, held)
