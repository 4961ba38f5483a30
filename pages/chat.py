"""The chat: one conversation, and its open review if it has one."""

from hitl import ui

conversation = ui.current_conversation()
ui.conversation_list(conversation)
ui.history(conversation)
ui.live_end(conversation)
ui.input_forms(conversation)
