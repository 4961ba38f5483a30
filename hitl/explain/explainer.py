"""Puts together the explanations of a review's actions, as one person may see them."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

from hitl.accounts import rights
from hitl.accounts.rights import Access
from hitl.connectors.agent import Agent
from hitl.domain.decisions import Decision, Edit
from hitl.domain.review import StoredAction, StoredReview
from hitl.explain import evidence, labels, lookups
from hitl.explain.arguments import (
    EMAIL,
    LONGEST,
    Argument,
    arguments,
    comma_separated,
    embedded,
    scalars,
)
from hitl.explain.effects import effect_of
from hitl.explain.explanation import ActionWarning, Explanation, Note, Preview
from hitl.explain.history import History
from hitl.explain.previews import previews
from hitl.explain.quantities import in_words, money_of
from hitl.explain.sources import Tracer
from hitl.fields.masking import MASK, SecretMask
from hitl.fields.wording import exact_text
from hitl.i18n import _
from hitl.settings import ToolDisplay
from hitl.store import secrets
from hitl.threads import contexts

log = logging.getLogger(__name__)

Edits = Mapping[int, dict[str, Any]]
_CALLS = ("tool", "delivery", "uncertain")


@dataclass(frozen=True)
class Explainer:
    """Explains reviews. `edits` holds a reviewer's arguments, by the position of their action."""

    access: Access
    agents: Mapping[str, Agent]
    displays: labels.Displays

    def explain(self, review: StoredReview, edits: Edits | None = None) -> list[Explanation]:
        """Return an explanation of each action, with the previews that its tool looks up."""
        explained, known = self._explain(review, edits or {})
        started = dict(self._start_lookups(review, edits or {}))
        for position, lookup in started.items():
            explained[position].previews.extend(lookup.previews(known))
        return explained

    def warnings(
        self, review: StoredReview, edits: Edits | None = None
    ) -> list[list[ActionWarning]]:
        """Return each action's warnings. This calls no code of the agent's."""
        return [one.warnings for one in self._explain(review, edits or {})[0]]

    def codes(self, review: StoredReview, decisions: Sequence[Decision]) -> list[list[str]]:
        """Return the codes of each action's warnings, as it was proposed and as it was edited."""
        edits = {n: one.args for n, one in enumerate(decisions) if isinstance(one, Edit)}
        versions = [self.warnings(review), *([self.warnings(review, edits)] if edits else [])]
        return [
            list(dict.fromkeys(warning.code for warnings in each for warning in warnings))
            for each in zip(*versions, strict=True)
        ]

    def _explain(self, review: StoredReview, edits: Edits) -> tuple[list[Explanation], list[str]]:
        """Return the explanations, and the secrets that were masked in them."""
        review = labels.labelled(review, self.displays)
        with self.access.read() as (tx, person):
            thread = rights.readable(tx, person, review.thread_id)
            known = secrets.known(tx, thread.id)
            context = contexts.masked(tx, self.agents.get(thread.agent), thread)
            said = evidence.gather(tx, thread, review, context)
            explainer = _ReviewExplainer(
                review, self.displays, said, History(tx, person, review), known
            )
            found = [
                explainer.explain(a, edits.get(n, a.args)) for n, a in enumerate(review.actions)
            ]
        return found, known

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


class _ReviewExplainer:
    """Explains the actions of one review, in order."""

    def __init__(
        self,
        review: StoredReview,
        displays: labels.Displays,
        said: evidence.Evidence,
        history: History,
        known: list[str],
    ) -> None:
        self._review, self._displays, self._said, self._history = review, displays, said, history
        self._secrets = known
        self._title = partial(labels.title, displays=displays)
        self._earlier: list[tuple[str, dict[str, Any]]] = []

    def explain(self, action: StoredAction, edited: dict[str, Any]) -> Explanation:
        title = self._title(action.name)
        if action.kind not in _CALLS or action.over_limit:
            return Explanation(title, "unknown", "")
        found = Explanation(title, "unknown", _("The desk cannot tell what this does."))
        with _warning_on_failure(found):
            display = self._displays.get(action.name) or ToolDisplay()
            mask = SecretMask(action.schema, edited, self._secrets)
            self._secrets += set(mask.texts).difference(self._secrets)
            args = mask.shown
            values = list(arguments(args, action.schema))
            has_more = any(islice(scalars(args), len(values), None))
            drawn = self._previews(action, args, display)
            effect, summary = effect_of(action.name, action.description, values, drawn)
            if effect == "reads" and has_more:
                effect, summary = found.effect, found.summary
            found = replace(found, effect=effect, summary=summary, previews=drawn)
            found.warnings.extend(one for preview in drawn for one in preview.warnings)
            self._trace(found, action, values, display)
            if has_more:
                text = _("There are too many values here to check them all.")
                found.warnings.append(ActionWarning("unchecked", (), text))
            if effect != "reads" and action.kind != "uncertain":
                self._compare(found, action, args, values, display)
        return found

    def _previews(
        self, action: StoredAction, args: dict[str, Any], display: ToolDisplay
    ) -> list[Preview]:
        calls, files = self._said.calls, self._said.files
        return previews(
            action.name, args, action.schema, kind=display.preview, earlier=calls, files=files
        )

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
        for one in [*values, *embedded(values)]:
            if text := in_words(one, display.units):
                found.notes.append(Note(one.path, text))
            if money := money_of(one, display.units):
                found.sources.extend(filter(None, [tracer.amount_source(one, money)]))
                continue
            for identifier in [] if one.is_offered else one.identifiers:
                if source := tracer.source(one, identifier):
                    found.sources.append(source)
                    continue
                if identifier in by_model and identifier not in warned:
                    warned.add(identifier)
                    found.warnings.extend(filter(None, [tracer.unsourced(one, identifier)]))

    def _compare(
        self,
        found: Explanation,
        action: StoredAction,
        args: dict[str, Any],
        values: list[Argument],
        display: ToolDisplay,
    ) -> None:
        """Add the warnings that come from earlier calls."""
        if found.effect == "sends" or any(money_of(one, display.units) for one in values):
            found.warnings.extend(self._history.first_times(action, found.title, values))
        found.warnings.extend(self._history.unusual(action, values, display.units))
        # Calls that differ only in a secret look alike once it is masked.
        if any(MASK in str(one.value) for one in values):
            return
        call, text = (action.name, args), ""
        if call in self._earlier:
            text = _("This is the same as an action above, so it would run twice.")
        elif not self._review.rehearsal and call in [(c.name, c.args) for c in self._said.calls]:
            text = _("The same action has already run in this conversation.")
        self._earlier.append(call)
        warning = ActionWarning("repeated", (), text) if text else self._history.repeated(*call)
        found.warnings.extend(filter(None, [warning]))


@contextmanager
def _warning_on_failure(found: Explanation) -> Iterator[None]:
    """Turn a failure into a warning. An explanation must never stand in a decision's way."""
    try:
        yield
    except Exception as error:
        log.warning("An action could not be explained: %s.", type(error).__name__)
        text = _("The desk could not finish checking this. Read it with care.")
        found.warnings.append(ActionWarning("unchecked", (), text))
