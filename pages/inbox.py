"""The inbox: the reviews that wait, and what went wrong."""

from hitl import ui

ui.inbox_page()
