"""The office assistant: notices, email, meetings, and refunds on sample orders."""

from hitl.agents.office.agent import build

__all__ = ["build"]
