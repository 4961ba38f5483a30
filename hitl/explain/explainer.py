"""Puts together the explanations of a review's actions, as one person may see them.

What follows from a call and its thread is checked once, before the review opens, and kept as the
action's findings. Only the comparison with earlier approvals depends on the reader and the moment.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

from babel.numbers import is_currency

from hitl import i18n
from hitl.agent import Agent
from hitl.db import advice, secrets
from hitl.domain.review import Findings, StoredAction, StoredReview
from hitl.explain import checks, evidence, explanation, lookups
from hitl.explain.arguments import (
    EMAIL,
    LONGEST,
    Argument,
    arguments,
    comma_separated,
    embedded,
    scalars,
    word_set,
    words_of,
)
from hitl.explain.effects import effect_of
from hitl.explain.explanation import ActionWarning, Explanation, Note, Record, Source, codes_of
from hitl.explain.history import History
from hitl.explain.parsing import Budget, NotParsed, OverBudget
from hitl.explain.quantities import in_words, money_of
from hitl.explain.records import changes_of, line_of, records_of
from hitl.explain.sources import Tracer
from hitl.forms.masking import MASK, SecretMask
from hitl.forms.wording import exact_text
from hitl.i18n import _
from hitl.runs import thread_context
from hitl.settings import ToolDisplay
from hitl.team import rights
from hitl.team.rights import Access
from hitl.team.rules import rulebook

log = logging.getLogger(__name__)

Edits = Mapping[int, dict[str, Any]]
_CALLS = ("tool", "delivery", "uncertain")
_PAYING = word_set("pay payout transfer")  # in the name of a tool


@dataclass(frozen=True)
class Explainer:
    """Explains reviews. `edits` holds a reviewer's arguments, by the position of their action."""

    access: Access
    agents: Mapping[str, Agent]
    displays: explanation.Displays

    def check(self, review: StoredReview) -> list[StoredAction]:
        """Return the actions with their findings. Call this outside any transaction."""
        if not any(_is_call(action) or action.kind == "plan" for action in review.actions):
            return review.actions
        found, checker = self._examine(review, {}, Budget())
        late = checker.out_of_time
        actions = [
            replace(action, findings=Findings(one.effect, {}, [], n in late))
            for n, (action, one) in enumerate(zip(review.actions, found, strict=True))
        ]
        worded = {i18n.language(): found}
        if any(one.warnings for one in found):
            for language in i18n.LANGUAGES.keys() - worded.keys():
                with i18n.using(language):
                    again = self._examine(replace(review, actions=actions), {}, Budget())
                worded[language] = again[0]
        complete = self._compared(review, {}, found)
        for n, action in enumerate(actions):
            own = {name: list(map(vars, each[n].warnings)) for name, each in worded.items()}
            codes = codes_of(complete[n].warnings)
            findings = Findings(found[n].effect, own, codes, n in late, found[n].complete)
            records = checks.for_rules(found[n].records)
            actions[n] = replace(action, findings=findings, records=records)
        return actions

    def with_records(self, review: StoredReview, edits: Edits) -> StoredReview:
        """Return the review with the records behind its edits too, for the rules to test."""
        if not edits:
            return review
        actions = list(review.actions)
        with self.access.read() as (tx, person):
            thread = rights.readable(tx, person, review.thread_id)
            said = evidence.gather(tx, thread, review, {}).statements
        for n, args in edits.items():
            action = actions[n]
            found = records_of(action.name, list(arguments(args, action.schema)), said)
            actions[n] = replace(action, records=action.records | checks.for_rules(found))
        return replace(review, actions=actions)

    def explain(self, review: StoredReview, edits: Edits | None = None) -> list[Explanation]:
        """Return an explanation of each action, with the previews that its tool looks up."""
        budget = Budget()
        examined, checker = self._examine(review, edits or {}, budget)
        explained = self._compared(review, edits or {}, examined)
        started = dict(self._start_lookups(review, edits or {}))
        for position, lookup in started.items():
            explained[position].previews.extend(lookup.previews(checker.secrets, budget))
        with self.access.read() as (tx, _person):
            guidance = checks.Checks(self.agents, self.displays).guidance(tx, review)
        return [replace(one, guidance=text) for one, text in zip(explained, guidance, strict=True)]

    def warnings(
        self, review: StoredReview, edits: Edits | None = None
    ) -> list[list[ActionWarning]]:
        """Return each action's warnings. This waits only for the team's checks of an edit."""
        if edits or any(_is_call(action) and not action.findings for action in review.actions):
            examined = self._examine(review, edits or {}, Budget(waits=False), waits=bool(edits))[0]
            found = self._compared(review, edits or {}, examined)
        else:
            titles = (explanation.title(action.name, self.displays) for action in review.actions)
            found = self._compared(review, {}, [Explanation(t, "unknown", "") for t in titles])
        return [one.warnings for one in found]

    def _examine(
        self, review: StoredReview, edits: Edits, budget: Budget, *, waits: bool = True
    ) -> tuple[list[Explanation], "_Checker"]:
        """Explain each action from its arguments and its thread. `waits` is for check functions."""
        review = explanation.labelled(review, self.displays)
        with self.access.read() as (tx, person):
            thread = rights.readable(tx, person, review.thread_id)
            known = secrets.known(tx, thread.id)
            context = thread_context.masked(tx, self.agents.get(thread.agent), thread)
            said = evidence.gather(tx, thread, review, context)
        checker = _Checker(review, self.displays, said, _secrets(review, edits, known), budget)
        found = [checker.explain(n, edits.get(n)) for n in range(len(review.actions))]
        unchecked = {
            n: edits.get(n, action.args)
            for n, action in enumerate(review.actions)
            if _is_call(action) and (n in edits or not (review.id and action.findings))
        }
        team = checks.Checks(self.agents, self.displays)
        for n, warning in team.run(
            review, unchecked, said.statements, checker.secrets, waits=waits
        ):
            found[n].warnings.append(warning)
        return found, checker

    def _compared(
        self, review: StoredReview, edits: Edits, examined: Sequence[Explanation]
    ) -> list[Explanation]:
        """Return the explanations with the stored warnings, and those that may have come since."""
        review = explanation.labelled(review, self.displays)
        explained = [replace(one, warnings=list(one.warnings)) for one in examined]
        with self.access.read() as (tx, person):
            rights.readable(tx, person, review.thread_id)
            known = _secrets(review, edits, secrets.known(tx, review.thread_id))
            history = History(tx, person, review)
            rules = [] if review.rehearsal else rulebook.in_force(tx)
            objections = advice.objections(tx, review.id)
            for n, (action, found) in enumerate(zip(review.actions, explained, strict=True)):
                effect: str = found.effect
                if action.findings and n not in edits:
                    # An edit of another action may have put an end to a repeat.
                    skipped = {*codes_of(found.warnings), *(["repeated"] if edits else [])}
                    stored = _stored_warnings(action.findings)
                    found.warnings.extend(one for one in stored if one.code not in skipped)
                    effect = action.findings.effect
                if _is_call(action) and effect != "reads" and action.kind != "uncertain":
                    with _warning_on_failure(found):
                        args = SecretMask(action.schema, edits.get(n, action.args), known).shown
                        self._compare(found, history, action, args, sends=effect == "sends")
                with _warning_on_failure(found):
                    edited = edits.get(n)
                    found.warnings.extend(checks.of_rules(rules, review, action, edited, found))
                if n in objections:
                    found.warnings.append(checks.opinion(objections[n], is_edited=n in edits))
                found.warnings.sort(key=lambda warning: warning.code != "check")
        return explained

    def _compare(
        self,
        found: Explanation,
        history: History,
        action: StoredAction,
        args: dict[str, Any],
        *,
        sends: bool,
    ) -> None:
        units = (self.displays.get(action.name) or ToolDisplay()).units
        values = list(arguments(args, action.schema))
        if sends or any(money_of(one, units) for one in values):
            found.warnings.extend(history.first_times(action, found.title, values))
        found.warnings.extend(history.unusual(action, values, units))
        if not (_has_secret(values) or "repeated" in codes_of(found.warnings)):
            found.warnings.extend(filter(None, [history.repeated(action.name, args)]))

    def _start_lookups(
        self, review: StoredReview, edits: Edits
    ) -> Iterator[tuple[int, lookups.Lookup]]:
        if review.state != "open" or review.rehearsal or review.agent not in self.agents:
            return
        for position, action in enumerate(review.actions):
            args = edits.get(position, action.args)
            if action.kind != "tool" or action.over_limit:
                continue
            agent = self.agents[review.agent]
            if function := agent.preview_function(action.name, action.subagent, review.thread_id):
                yield position, lookups.start(function, review.id, args)


class _Checker:
    """Explains the actions of one review, in order, from their arguments and their thread."""

    def __init__(
        self,
        review: StoredReview,
        displays: explanation.Displays,
        said: evidence.Evidence,
        known: list[str],
        budget: Budget,
    ) -> None:
        self._review, self._displays, self._said, self._budget = review, displays, said, budget
        self._title = partial(explanation.title, displays=displays)
        self._earlier: list[tuple[str, dict[str, Any]]] = []
        self.secrets = known
        self.out_of_time: set[int] = set()  # the positions of such actions

    def explain(self, position: int, edited: dict[str, Any] | None) -> Explanation:
        action = self._review.actions[position]
        title = self._title(action.name)
        if not _is_call(action):
            return Explanation(title, "unknown", "")
        found = Explanation(
            title, "unknown", _("The desk cannot tell what this does."), complete=False
        )
        with _warning_on_failure(found, partial(self.out_of_time.add, position)):
            if edited is None and action.findings and action.findings.out_of_time:
                raise OverBudget
            display = self._displays.get(action.name) or ToolDisplay()
            given = action.args if edited is None else edited
            args = SecretMask(action.schema, given, self.secrets).shown
            values = list(arguments(args, action.schema))
            has_more = any(islice(scalars(args), len(values), None))
            drawn = self._budget.previews(
                action.name,
                args,
                action.schema,
                kind=display.preview,
                earlier=self._said.calls,
                files=self._said.files,
            )
            effect, summary = effect_of(action.name, action.description, values, drawn)
            if effect == "reads" and has_more:
                effect, summary = found.effect, found.summary
            # Another argument, or the tool itself, may do more than its statement or command.
            does_more = effect == "unknown" and any(preview.effect for preview in drawn)
            complete = not (has_more or does_more) and all(preview.complete for preview in drawn)
            found = replace(found, effect=effect, summary=summary, complete=complete)
            found.previews.extend(drawn)
            for record in records_of(action.name, values, self._said.statements):
                found.records.append(replace(record, title=self._title(record.name)))
            found.changes.extend(changes_of(args, found.records))
            found.warnings.extend(one for preview in drawn for one in preview.warnings)
            self._trace(found, action, values, display)
            if has_more:
                text = _("There are too many values here to check them all.")
                found.warnings.append(ActionWarning("unchecked", (), text))
            if effect != "reads" and action.kind != "uncertain" and not _has_secret(values):
                found.warnings.extend(self._repeats(action.name, args))
        return found

    def _trace(
        self, found: Explanation, action: StoredAction, values: list[Argument], display: ToolDisplay
    ) -> None:
        """Add each value's source and its reading in plain words, or warn that it has no source."""
        tracer = Tracer(self._said, values, self._title)
        proposed = action.args if action.original_args is None else action.original_args
        # Whatever the model did not propose, a reviewer typed.
        by_model = {exact_text(value).strip() for _key, value in scalars(proposed)}
        for text in [text for text in by_model if len(text) <= LONGEST]:
            by_model.update(comma_separated(text), EMAIL.findall(text) if "@" in text else ())
        by_model.update(
            i for one in embedded(list(arguments(proposed, None))) for i in one.identifiers
        )
        warned = set()
        pays = bool(_PAYING.intersection(words_of(action.name)))
        has_money = any(money_of(one, display.units) for one in values)
        hands_over = pays or has_money or found.effect == "sends"
        for one in [*values, *embedded(values)]:
            self._budget.check()
            if text := in_words(one, display.units):
                found.notes.append(Note(one.path, text))
            if money := money_of(one, display.units):
                found.sources.extend(filter(None, [tracer.amount_source(one, money)]))
                continue
            # A date, or the currency of an exchange, may stand under "to" too.
            is_other = text or is_currency(str(one.value))
            gets = one.recipients(is_payment=pays) if hands_over and not is_other else []
            for identifier in [] if one.is_offered else one.identifiers or gets:
                warning = None
                if source := tracer.source(one, identifier):
                    found.sources.extend(_by_record(source, identifier, found.records))
                    is_address = hands_over and one.role in ("account", "email")
                    if source.origin == "tool" and (gets or is_address):
                        warning = tracer.from_content(one, identifier)
                elif identifier in by_model:
                    warning = tracer.unsourced(one, identifier)
                if warning and identifier not in warned:
                    warned.add(identifier)
                    found.warnings.append(warning)

    def _repeats(self, name: str, args: dict[str, Any]) -> list[ActionWarning]:
        """Warn of a call that is also earlier in the review, or has run in the thread."""
        call, text = (name, args), ""
        if call in self._earlier:
            text = _("This is the same as an action above, so it would run twice.")
        elif not self._review.rehearsal and call in [(c.name, c.args) for c in self._said.calls]:
            text = _("The same action has already run in this conversation.")
        self._earlier.append(call)
        return [ActionWarning("repeated", (), text)] if text else []


def _by_record(source: Source, identifier: str, records: Sequence[Record]) -> list[Source]:
    """Return a tool's source as its record has it, or none if it is in doubt which that is."""
    own = [one for one in records if (one.path, one.id) == (source.path, identifier)]
    if source.origin == "person" or not own:
        return [source]
    certain = (one for one in own if one.is_certain)
    return [replace(source, text=line_of(one.data, one.id), name=one.title) for one in certain]


def _is_call(action: StoredAction) -> bool:
    return action.kind in _CALLS and not action.over_limit


def _has_secret(values: Sequence[Argument]) -> bool:
    """Return whether a value is masked. Calls that differ only in a secret then look alike."""
    return any(MASK in str(one.value) for one in values)


def _secrets(review: StoredReview, edits: Edits, known: list[str]) -> list[str]:
    """Return the thread's secrets, with those of the review's calls and of their edits."""
    masks = (
        SecretMask(action.schema, args)
        for n, action in enumerate(review.actions)
        if _is_call(action)
        for args in [action.args, *([edits[n]] if n in edits else [])]
    )
    return list(dict.fromkeys([*known, *(text for mask in masks for text in mask.texts)]))


def _stored_warnings(findings: Findings) -> list[ActionWarning]:
    stored = findings.warnings.get(i18n.language()) or findings.warnings.get("en", [])
    return [ActionWarning(one["code"], tuple(one["path"]), one["text"]) for one in stored]


@contextmanager
def _warning_on_failure(
    found: Explanation, over_budget: Callable[[], None] = lambda: None
) -> Iterator[None]:
    """Turn a failure into a warning. An explanation must never stand in a decision's way."""
    try:
        yield
    except NotParsed:
        text = _("This has not been checked yet. Open it to have it checked.")
        found.warnings.append(ActionWarning("unchecked", (), text))
    except Exception as error:
        if isinstance(error, OverBudget):
            over_budget()
        else:
            log.warning("An action could not be explained: %s.", type(error).__name__)
        text = _("The desk could not finish checking this. Read it with care.")
        found.warnings.append(ActionWarning("unchecked", (), text))
