"""Decides whether a tool call may start, and keeps the journal of starts and results."""
