"""People, rules and notices."""

from hitl import ui

ui.admin_page()
