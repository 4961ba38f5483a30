"""TEMPORARY."""

from hitl.reviews.opening import review_opened as review_opened
