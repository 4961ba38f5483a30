"""Moved to `hitl.accounts.eligibility`."""

from hitl.accounts.eligibility import Eligibility as Standing, Tally, tally  # noqa: F401
