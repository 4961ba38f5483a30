"""What a person may ask of the desk from a page or with a token.

A program that holds the desk may say who is asking, and a person may not. This module is not
part of the public interface.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from hitl.accounts import rights
from hitl.accounts.rights import Person
from hitl.connectors.langgraph.loading.agent import Agent
from hitl.domain.values import Schema
from hitl.errors import DeskError, NotAllowed
from hitl.i18n import _
from hitl.store import secrets, threads
from hitl.store.database import Database
from hitl.threads import contexts

if TYPE_CHECKING:
    from hitl.desk import Desk


class Requester:
    """Starts threads and sends messages as one person, who cannot pass for another."""

    def __init__(self, desk: "Desk", database: Database, by: str) -> None:
        self._desk = desk
        self._database = database
        self._by = by
        self._view = desk.view.of(by)

    def start(self, agent: str, context: Any, title: str | None, key: str | None) -> str:
        """Start a thread as `Desk.start` does, and return its id."""
        if isinstance(context, Mapping):
            context = self._own_context(self._view.agent(agent), context)
        return self._desk.start(agent, by=self._by, context=context, title=title, key=key)

    def start_blank(self, agent: str) -> str:
        """Start a thread whose context `set_up` will supply, and return its id."""
        with self._database.write() as tx:
            person = Person.named(tx, self._by)
            person.must_have("requester")
            return threads.add(tx, self._view.agent(agent).name, person.name)

    def set_up(self, thread_id: str, context: Mapping[str, Any], *, adopt: bool = False) -> None:
        """Give a blank thread its context.

        With `adopt`, this person becomes its requester. That matters only on a desk with no
        accounts, where a page starts a thread before the person has typed their name.
        """
        thread = self._view.thread(thread_id)
        agent = self._view.agent(thread.agent)
        name = self._view.person().name if adopt else thread.started_by
        values = contexts.checked(agent, self._own_context(agent, context), name)
        with self._database.write() as tx:
            thread = rights.own(tx, Person.named(tx, self._by), thread_id)
            if not thread.is_blank:
                raise DeskError(
                    _("This conversation has begun. Start a new one to use other settings.")
                )
            threads.touch(tx, thread.id, context=values or None, started_by=name)
            secrets.learn(tx, thread.id, contexts.secrets(agent, values))

    def send(
        self, thread_id: str, message: Any, attachments: Mapping[str, bytes] | None = None
    ) -> None:
        """Send a message as `Desk.send` does."""
        agent = self._view.agent(self._view.thread(thread_id).agent)
        if agent.start_form is None and isinstance(message, Mapping):
            self._refuse_other_names(message, threads.WHO_ASKS)
            for key in self._reviewers_inputs(agent):
                if key in message:
                    raise NotAllowed(_("You need the reviewer role to set “{key}”.", key=key))
        self._desk.send(thread_id, message, by=self._by, attachments=attachments)

    def input_form(self, agent: Agent, *, first: bool) -> Schema | None:
        """Return the schema of the other inputs that this person may give, or None if none."""
        schema, barred = agent.inputs.schema, self._reviewers_inputs(agent)
        properties = {key: part for key, part in schema["properties"].items() if key not in barred}
        required = [key for key in agent.inputs.required if first and key in properties]
        return {**schema, "properties": properties, "required": required} if properties else None

    def _reviewers_inputs(self, agent: Agent) -> list[str]:
        """Return the inputs that this person lacks the role for, which Auto-accept needs too."""
        return [] if self._view.person().has("reviewer") else agent.inputs.switches

    def _own_context(self, agent: Agent, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return the values without those that say who asks, which the desk supplies."""
        context = agent.context
        who = (*threads.WHO_ASKS, context.user_key)
        self._refuse_other_names(values, who)
        for key in values:
            if key in context.preset and key not in (*context.keys, *who):
                raise NotAllowed(_("“{key}” is set by the assistant itself.", key=key))
        return {key: value for key, value in values.items() if key not in who}

    def _refuse_other_names(self, values: Mapping[str, Any], keys: tuple[str, ...]) -> None:
        name = self._view.person().name
        for key in keys:
            if values.get(key, name) != name:
                raise NotAllowed(
                    _("“{key}” says who is asking, so it can only be “{name}”.", key=key, name=name)
                )
