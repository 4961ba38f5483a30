"""The pages. This is the only package that imports Streamlit."""

from hitl.ui.admin import admin_page
from hitl.ui.audit import audit_charts, audit_filters, audit_records
from hitl.ui.chat import current_conversation, message_box
from hitl.ui.frame import frame, navigate, show_error
from hitl.ui.inbox import inbox_card, inbox_filters, inbox_list
from hitl.ui.lab import lab_page
from hitl.ui.live import live_end
from hitl.ui.routes import MIDDLEWARE, ROUTES
from hitl.ui.server import lifespan
from hitl.ui.sidebar import conversation_list
from hitl.ui.transcript import history

__all__ = [
    "MIDDLEWARE",
    "ROUTES",
    "admin_page",
    "audit_charts",
    "audit_filters",
    "audit_records",
    "conversation_list",
    "current_conversation",
    "frame",
    "history",
    "inbox_card",
    "inbox_filters",
    "inbox_list",
    "lab_page",
    "lifespan",
    "live_end",
    "message_box",
    "navigate",
    "show_error",
]
