"""Finds a graph's tools, and passes their calls through the guard."""
