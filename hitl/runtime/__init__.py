"""Runs agents: loading them, the event loop, each run, the guard on tools, and recovery."""
