"""What the pages and the API read. They import every type of row that they show from here."""

from hitl.accounts.eligibility import Eligibility
from hitl.connectors.agent import Agent
from hitl.domain.records import Filter, Identity, Outcome, Record
from hitl.domain.thread import Grant, Status, Thread
from hitl.domain.transcript import Entry, Role
from hitl.explain.explanation import ActionWarning, Explanation, Note, Source
from hitl.queries.view import Conversation, Line, View
from hitl.store.metrics import Metrics
from hitl.store.people import Account
from hitl.store.turns import ModelTurn

__all__ = [
    "Account",
    "ActionWarning",
    "Agent",
    "Conversation",
    "Eligibility",
    "Entry",
    "Explanation",
    "Filter",
    "Grant",
    "Identity",
    "Line",
    "Metrics",
    "ModelTurn",
    "Note",
    "Outcome",
    "Record",
    "Role",
    "Source",
    "Status",
    "Thread",
    "View",
]
