"""What the team knows about a tool: its guidance, its check functions, and the rules that warn."""

import asyncio
import copy
import inspect
import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent import futures
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from hitl.agent import Agent
from hitl.db import advice
from hitl.domain.review import StoredAction, StoredReview
from hitl.explain import lookups
from hitl.explain.evidence import Statement
from hitl.explain.explanation import ActionWarning, Displays, Explanation, Record
from hitl.forms.masking import scrub
from hitl.i18n import _
from hitl.team.rules.rule import Rule, record_key

WAIT_SECONDS = 3.0
_MOST_SENTENCES = 10
_LONGEST_SENTENCE = 500
_RECORD_CHARACTERS = 100_000  # of all the records that are stored with one action


@dataclass(frozen=True)
class Call:
    """A finished call, as a check function gets it. `call["name"]` is the same as `call.name`."""

    name: str
    args: dict[str, Any]
    result: Any

    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]


@dataclass(frozen=True)
class Checks:
    """The guidance and the check functions of tools, from wherever each was written."""

    agents: Mapping[str, Agent]
    displays: Displays

    def guidance(self, tx: sa.Connection, review: StoredReview) -> list[str]:
        """Return each action's guidance: the tool's own, the operator's, and then an admin's."""
        in_page = advice.guidance(tx)
        return [
            "\n\n".join(
                dict.fromkeys(
                    _(inspect.cleandoc(str(text)))
                    for text in [*self._given("guidance", review, action), in_page.get(action.name)]
                    if text
                )
            )
            for action in review.actions
        ]

    def run(
        self,
        review: StoredReview,
        versions: Mapping[int, dict[str, Any]],
        said: Sequence[Statement],
        secrets: Sequence[str],
        *,
        waits: bool,
    ) -> Iterator[tuple[int, ActionWarning]]:
        """Yield the functions' warnings on these arguments, by the position of their action.

        Each function runs once for each version of the arguments, and all run side by side.
        """
        occasion = review.id or f"{review.thread_id} {review.opened_at}"  # it has no id until saved
        started = [
            (position, lookups.start(_Check(function, said), occasion, args))
            for position, args in versions.items()
            for function in self._given("check", review, review.actions[position])
            if not review.rehearsal
        ]
        for position, lookup in started:
            left = lookup.deadline - lookups.WAIT_SECONDS + WAIT_SECONDS - time.monotonic()
            if not futures.wait([lookup.result], max(0, left) if waits else 0).done:
                sentences = [_("The team's check has not finished, so this is not checked.")]
            elif lookup.result.exception():
                sentences = [_("The team's check failed, so this is not checked.")]
            else:
                found = scrub(lookup.result.result(), secrets)[:_MOST_SENTENCES]
                sentences = [_labelled(_(one[:_LONGEST_SENTENCE])) for one in found]
            yield from ((position, ActionWarning("check", (), text)) for text in sentences)

    def _given(self, key: str, review: StoredReview, action: StoredAction) -> list[Any]:
        """Return what the tool's metadata and the operator's settings have under this key."""
        agent = self.agents.get(review.agent)
        own = agent.tool_metadata(action.name, action.subagent, review.thread_id) if agent else {}
        return list(
            filter(None, [own.get(key), getattr(self.displays.get(action.name), key, None)])
        )


@dataclass(frozen=True)
class _Check:
    """A check function with its thread's calls. It gets copies, which it may change."""

    function: Callable[..., Any]
    said: Sequence[Statement] = field(compare=False)

    def __call__(self, args: dict[str, Any]) -> list[str]:
        calls = [
            Call(one.name, one.args, one.text if one.data is None else one.data)
            for one in self.said
            if one.origin == "tool"
        ]
        found = self.function(args, copy.deepcopy(calls))
        found = asyncio.run(found) if inspect.iscoroutine(found) else found
        sentences = [] if found is None else [found] if isinstance(found, str) else list(found)
        if isinstance(found, dict) or not all(isinstance(one, str) for one in sentences):
            raise TypeError("A check returns a sentence, a list of them, or None.")
        return [sentence.strip() for sentence in sentences if sentence.strip()]


def of_rules(
    rules: Iterable[Rule],
    review: StoredReview,
    action: StoredAction,
    edited: dict[str, Any] | None,
    found: Explanation,
) -> Iterator[ActionWarning]:
    """Yield the warnings of the rules that apply to a call, or that cannot tell whether they do."""
    args = action.args if edited is None else edited
    for rule in rules:
        if not (rule.warn and rule.covers(review.agent, action.name)):
            continue
        records = action.records | for_rules(found.records)
        if (fit := rule.matches(review.agent, action.name, args, records=records)) is False:
            continue
        unsure = _("The team's check could not tell whether this applies: {sentence}")
        text = _labelled(rule.warn) if fit else unsure.format(sentence=rule.warn)
        yield ActionWarning("check", (), text)


def opinion(objection: str, *, is_edited: bool) -> ActionWarning:
    """Return the judge model's objection as a warning. It has not read any edit."""
    if is_edited:
        label = _("A model's opinion, from before your changes: {sentence}")
    else:
        label = _("A model's opinion, which may be wrong: {sentence}")
    return ActionWarning("opinion", (), label.format(sentence=objection))


def for_rules(records: Iterable[Record]) -> dict[str, Any]:
    """Return the records as rules read them. One that is in doubt, or too large, is missing."""
    by_key: dict[str, list[Record]] = {}
    for record in records:
        by_key.setdefault(record_key(record.path, record.id), []).append(record)
    kept, size = {}, 0
    for key, (first, *others) in by_key.items():
        is_sure = first.is_certain and all(other.data == first.data for other in others)
        if is_sure and isinstance(first.data, dict | list):
            size += len(json.dumps(first.data))
            if size <= _RECORD_CHARACTERS:
                kept[key] = first.data
    return kept


def _labelled(sentence: str) -> str:
    return _("{sentence} (Team check)", sentence=sentence)
