"""What the pages and the API read. They import every type of row that they show from here."""

from hitl.agent import Agent
from hitl.connectors.outside.approvals import Approval, Asker
from hitl.connectors.outside.connector import Request
from hitl.db.audit.export import FORMATS as EXPORT_FORMATS
from hitl.db.audit.verify import Verification
from hitl.db.metrics import Metrics
from hitl.db.people import Account
from hitl.db.turns import ModelTurn
from hitl.desk.view import Conversation, Line, View
from hitl.domain.records import Filter, Identity, Outcome, Record
from hitl.domain.thread import Entry, Grant, Role, Status, Thread
from hitl.explain.explanation import ActionWarning, Explanation, Note, Source
from hitl.team.eligibility import Eligibility

__all__ = [
    "EXPORT_FORMATS",
    "Account",
    "ActionWarning",
    "Agent",
    "Approval",
    "Asker",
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
    "Request",
    "Role",
    "Source",
    "Status",
    "Thread",
    "Verification",
    "View",
]
