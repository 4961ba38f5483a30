"""Moved to `hitl.accounts.eligibility`."""

from hitl.accounts.eligibility import Eligibility as Standing  # noqa: F401
