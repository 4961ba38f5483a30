"""The life of a review, the same for every kind of agent.

A run opens it with `open_review`. It is then decided by a rule at once, by people with `decide`,
or by its deadline. Closing it records the decisions and queues the run that resumes the agent.
"""

from hitl.reviews.automatic import open_review
from hitl.reviews.closing import end_turn
from hitl.reviews.deadlines import fire_due
from hitl.reviews.deciding import decide, stop
from hitl.reviews.validation import already_decided, validate

__all__ = ["already_decided", "decide", "end_turn", "fire_due", "open_review", "stop", "validate"]
