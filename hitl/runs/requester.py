"""What a requester does with threads: start one, send to it, retry it, rename it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from hitl.agent import Agent
from hitl.db import entries, runs, secrets, threads
from hitl.domain.thread import REQUESTER_KEYS, Rehearsal
from hitl.domain.values import Schema
from hitl.errors import DeskError, NotAllowed, ThreadBusy
from hitl.forms.masking import scrub
from hitl.i18n import _, language
from hitl.runs import messaging, thread_context
from hitl.team import rights
from hitl.team.rights import Access

TITLE_LENGTH = 80
KEY_LENGTH = 255


@dataclass(frozen=True)
class Requester:
    """One person, using threads. Each method commits one transaction, or changes nothing.

    A program that holds the desk is `trusted`, and may tell the agent that someone else is asking.
    A person on a page or with a token is not.
    """

    access: Access
    find_agent: Callable[[str], Agent]
    wake_worker: Callable[[], None]
    trusted: bool = False

    def start(
        self,
        agent_name: str,
        context: Any = None,
        title: str | None = None,
        key: str | None = None,
        rehearsal: Rehearsal | None = None,
    ) -> str:
        """Start a thread as `Desk.start` describes, and return its id."""
        self.access.person().must_have("requester")
        agent = self.find_agent(agent_name)
        if rehearsal:
            agent.must_allow_rehearsal()
        if title is not None and not isinstance(title, str):
            raise DeskError(_("The title must be text."))
        if key is not None and not (
            isinstance(key, str) and key.strip() and len(key) <= KEY_LENGTH
        ):
            raise DeskError(_("The key must be text of 1 to {most} characters.", most=KEY_LENGTH))
        values = self._checked_context(agent, {} if context is None else context, self.access.by)
        # The thread has no id to lock yet, and two starts with one key must take turns.
        with self.access.write(f"start {key or self.access.by}") as (tx, person):
            person.must_have("requester")
            if key and (earlier := threads.with_key(tx, person.name, key)):
                if (earlier.agent, bool(earlier.rehearsal)) != (agent.name, bool(rehearsal)):
                    raise DeskError(_("That key has started another kind of conversation."))
                return earlier.id
            found = thread_context.find_secrets(agent, values)
            title = _title(scrub(title or "", found)) or None
            thread_id = threads.add(
                tx, agent.name, person.name, rehearsal, context=values, title=title, key=key
            )
            secrets.learn(tx, thread_id, found)
            return thread_id

    def start_blank(self, agent_name: str) -> str:
        """Start a thread whose context `set_up` will supply later, and return its id."""
        with self.access.write(f"start {self.access.by}") as (tx, person):
            person.must_have("requester")
            return threads.add(tx, self.find_agent(agent_name).name, person.name)

    def set_up(self, thread_id: str, context: Mapping[str, Any], *, adopt: bool = False) -> None:
        """Give a blank thread its context.

        With `adopt`, this person becomes its requester. That matters only on a desk with no
        accounts, where a page starts a thread before the person has typed their name.
        """
        with self.access.read() as (tx, person):
            thread = rights.readable(tx, person, thread_id)
        agent = self.find_agent(thread.agent)
        requester = person.name if adopt else thread.started_by
        values = self._checked_context(agent, context, requester)
        with self.access.write(thread_id) as (tx, person):
            if not rights.own(tx, person, thread.id).is_blank:
                raise DeskError(
                    _("This conversation has begun. Start a new one to use other settings.")
                )
            threads.touch(tx, thread.id, context=values or None, started_by=requester)
            secrets.learn(tx, thread.id, thread_context.find_secrets(agent, values))

    def send(
        self, thread_id: str, message: Any, attachments: Mapping[str, bytes] | None = None
    ) -> None:
        """Queue a run on a message, as `Desk.send` describes."""
        with self.access.read() as (tx, person):
            thread = rights.readable(tx, person, thread_id)
        agent = self.find_agent(thread.agent)
        if not self.trusted and agent.start_form is None and isinstance(message, Mapping):
            self._refuse_other_names(message, REQUESTER_KEYS)
            for key in self._forbidden_inputs(agent):
                if key in message:
                    raise NotAllowed(_("You need the reviewer role to set “{key}”.", key=key))
        thread_context.must_be_complete(agent, thread.context or {}, thread.started_by)
        parsed = messaging.parse(agent, message, attachments or {})
        with self.access.write(thread_id) as (tx, person):
            thread = rights.own(tx, person, thread_id)
            if thread.status == "waiting":
                raise ThreadBusy(_("The assistant is waiting for a decision. Decide that first."))
            if thread.status == "running":
                raise ThreadBusy(_("The assistant is still working. Wait for it, or stop it."))
            if parsed.error_if_first and not thread.requester:
                raise DeskError(parsed.error_if_first)
            secrets.learn(tx, thread.id, parsed.secrets)
            run = runs.enqueue(tx, thread, message=parsed.content)
            threads.begin_turn(tx, thread.id, run.id, person.name)
            details = parsed.details | ({} if language() == "en" else {"language": language()})
            entries.add(tx, thread.id, "user", parsed.text, key=run.id, by=person.name, **details)
            if thread.title is None:
                title = secrets.masked(tx, thread.id, parsed.title or ", ".join(attachments or ""))
                threads.touch(tx, thread.id, title=_title(title))
        self.wake_worker()

    def retry(self, thread_id: str) -> None:
        """Queue the thread's failed run again."""
        with self.access.write(thread_id) as (tx, person):
            thread = rights.own(tx, person, thread_id)
            self.find_agent(thread.agent)
            if thread.status != "failed":
                raise ThreadBusy(_("Nothing has failed here, so there is nothing to try again."))
            runs.requeue(tx, runs.last(tx, thread.id))
        self.wake_worker()

    def rename(self, thread_id: str, title: str) -> None:
        with self.access.write(thread_id) as (tx, person):
            thread = rights.own(tx, person, thread_id)
            if not title.strip():
                raise DeskError(_("Write a title first."))
            threads.touch(tx, thread.id, title=_title(title))

    def input_form(self, agent: Agent, *, first: bool) -> Schema | None:
        """Return the schema of the inputs that this person may send beside a message, if any."""
        schema, forbidden = agent.inputs.schema, self._forbidden_inputs(agent)
        properties = {k: part for k, part in schema["properties"].items() if k not in forbidden}
        required = [key for key in agent.inputs.required if first and key in properties]
        return {**schema, "properties": properties, "required": required} if properties else None

    def _forbidden_inputs(self, agent: Agent) -> list[str]:
        """Return the inputs that could skip a review, unless this person is a reviewer."""
        return [] if self.access.person().has("reviewer") else agent.inputs.switches

    def _checked_context(self, agent: Agent, values: Any, requester: str | None) -> dict[str, Any]:
        if not self.trusted and isinstance(values, Mapping):
            spec = agent.context
            name_keys = (*REQUESTER_KEYS, spec.user_key)
            self._refuse_other_names(values, name_keys)
            values = {key: value for key, value in values.items() if key not in name_keys}
            for key in values:
                if key in spec.preset and key not in spec.keys:
                    raise NotAllowed(_("“{key}” is set by the assistant itself.", key=key))
        return thread_context.checked(agent, values, requester or "")

    def _refuse_other_names(self, values: Mapping[str, Any], keys: tuple[str, ...]) -> None:
        name = self.access.person().name
        for key in keys:
            if values.get(key, name) != name:
                raise NotAllowed(
                    _("“{key}” says who is asking, so it can only be “{name}”.", key=key, name=name)
                )


def _title(text: str) -> str:
    words = " ".join(text.split())
    return words if len(words) <= TITLE_LENGTH else words[: TITLE_LENGTH - 1] + "…"
