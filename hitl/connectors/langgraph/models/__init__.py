"""Watches a graph's calls to its models, and explains their failures."""
