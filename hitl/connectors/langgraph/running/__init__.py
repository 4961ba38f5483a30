"""Streams a graph, reports its interrupts and resumes it."""
