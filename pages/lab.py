"""The lab: one conversation step by step, and what else could have happened in it."""

from hitl import ui

ui.lab_page()
