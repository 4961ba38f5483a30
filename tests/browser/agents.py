"""The scripted agents that the browser tests serve."""

from langchain.agents import create_agent
from langchain_core.exceptions import ModelRateLimitError

from tests.kit import REFUND, Ledger, Talker, agent, calls

TRAPS = "2*3*4 __A_1__ $B/$C -> -- :red[x] :smile: <b>b</b> ![i](/picture.png) www.example.com"


def _limited(messages):
    if not Ledger().signalled("mended"):
        raise ModelRateLimitError("429")
    return "Back again."


twice = agent(calls(REFUND), calls(("refund", {"order": 2, "amount": 900.0})))
talker = create_agent(Talker())
limited = agent(_limited)
traps = agent(
    calls(("note", {"text": TRAPS}), text='![i](/picture.png) <img src="/picture.png"> **bold**'),
    review={"note": {"allowed_decisions": ["approve", "edit"], "description": TRAPS}},
)
