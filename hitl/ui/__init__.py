"""The pages. This is the only package that imports Streamlit."""

from hitl.errors import importing

with importing():
    from hitl.ui.admin.page import admin_page
    from hitl.ui.app.frame import frame, navigate, show_error
    from hitl.ui.app.routes import MIDDLEWARE, ROUTES
    from hitl.ui.audit.page import audit_charts, audit_filters, audit_records
    from hitl.ui.chat.composer import input_forms
    from hitl.ui.chat.conversation import history, live_end
    from hitl.ui.chat.sidebar import conversation_list, current_conversation
    from hitl.ui.embedding import review_card
    from hitl.ui.inbox.page import inbox_page
    from hitl.ui.lab.page import lab_page
    from hitl.ui.server import lifespan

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
    "inbox_page",
    "input_forms",
    "lab_page",
    "lifespan",
    "live_end",
    "navigate",
    "review_card",
    "show_error",
]
