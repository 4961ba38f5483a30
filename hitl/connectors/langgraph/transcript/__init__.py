"""Writes a graph's messages and results into the transcript."""
