"""Measurements of the desk, run from a checkout."""
