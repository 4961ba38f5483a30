"""The inbox: every open review, oldest first."""

from hitl import ui

inbox = ui.inbox_filters()
ui.inbox_card(inbox)
ui.inbox_list(inbox)
