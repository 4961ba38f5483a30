"""Approval Desk: people approve, edit, reject or answer what a LangGraph agent proposes."""
