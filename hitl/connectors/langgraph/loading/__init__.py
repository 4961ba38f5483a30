"""Loads a graph, and gives it what LangGraph's own server would."""
