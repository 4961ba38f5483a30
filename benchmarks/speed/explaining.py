"""Drawing a card with its explanation, beside drawing it with none."""

import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from streamlit.testing.v1 import AppTest

from benchmarks.speed import agent
from benchmarks.speed.conversations import OnDesk, open_desk
from benchmarks.speed.sampling import by_turns
from benchmarks.speed.table import Row, times
from hitl.domain.review import StoredReview
from hitl.explain.explainer import Explainer
from hitl.explain.explanation import Explanation
from hitl.ui import server


def measure(folder: Path, quick: bool) -> list[Row]:
    """Measure the server's CPU time for one run of the chat page, with a review open."""
    messages = 8 if quick else 200
    with open_desk(folder) as desk:
        thread = OnDesk(desk).grow(messages // agent.MESSAGES_PER_TURN)
        thread.ask()
        if not desk.explain(desk.pending(thread.id)[0].id)[0].sources:
            raise RuntimeError("The explanation found no source.")
        server.use(desk)
        try:
            page = AppTest.from_string("import app\napp.main()", default_timeout=120)
            page.query_params["thread"] = thread.id
            samplers = [partial(_draw, page, explained) for explained in (True, False)]
            ours, beside = by_turns(list(samplers), 1 if quick else 31, warm_up=2)
        finally:
            server.use(None)
    name = f"CPU time to draw a card at {messages} messages"
    return [times(name, ours, beside, "with no explanation", 1.2)]


def _draw(page: AppTest, explained: bool) -> float:
    with nullcontext() if explained else patch.object(Explainer, "explain", _say_nothing):
        began = time.process_time()
        page.run()
        seconds = time.process_time() - began
    if page.exception or not any(button.label == "Approve" for button in page.button):
        raise RuntimeError("The page shows no card.")
    return seconds


def _say_nothing(self: Explainer, review: StoredReview, edits: Any = None) -> list[Explanation]:
    return [Explanation(action.title, "unknown", "") for action in review.actions]
