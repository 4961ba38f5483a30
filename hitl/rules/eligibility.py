"""Moved to `hitl.accounts.eligibility`."""

from hitl.accounts.eligibility import Eligibility as Standing
from hitl.accounts.eligibility import Tally, tally

__all__ = ["Standing", "Tally", "tally"]
