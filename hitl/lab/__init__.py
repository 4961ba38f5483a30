"""Scenarios: conversations saved as YAML files, and replayed against an agent as tests."""
