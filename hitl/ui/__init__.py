"""The pages. This is the only package that imports Streamlit."""

from hitl.ui.card import open_review
from hitl.ui.chat import current_conversation, message_box, progress
from hitl.ui.frame import frame, show_error
from hitl.ui.routes import MIDDLEWARE, ROUTES
from hitl.ui.server import lifespan
from hitl.ui.sidebar import conversation_list
from hitl.ui.transcript import transcript

__all__ = [
    "MIDDLEWARE",
    "ROUTES",
    "conversation_list",
    "current_conversation",
    "frame",
    "lifespan",
    "message_box",
    "open_review",
    "progress",
    "show_error",
    "transcript",
]
