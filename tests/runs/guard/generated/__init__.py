"""Seeded conversations with agents of many shapes, judged against plain LangGraph.

These files use only documented names of `hitl`, and import each other relatively, so that they
also run against an earlier release.
"""
