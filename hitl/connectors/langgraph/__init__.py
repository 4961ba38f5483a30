"""Runs a LangGraph graph in this process."""
