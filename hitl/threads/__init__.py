"""Checks what a person gives a thread: its context, messages and attachments."""
