"""The scripted agents that the browser tests serve."""

from typing import TypedDict

from langchain.agents import create_agent
from langchain.tools import tool
from langchain_core.exceptions import ModelRateLimitError
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from pydantic import SecretStr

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


class Quote(TypedDict):
    item: str
    answer: str


def _ask(state):
    return {"answer": repr(interrupt({"question": "Pay this invoice?", "item": state["item"]}))}


quote = StateGraph(Quote).add_node(_ask).add_edge(START, "_ask")
crowd = agent(calls(*[REFUND] * 101))


@tool
def sign_in(user: str, password: SecretStr) -> str:
    """Signs in."""
    Ledger().add("sign_in", user=user, password=password.get_secret_value())
    return f"Signed in with {password.get_secret_value()}"


vault = agent(calls(("sign_in", {"user": "kim", "password": "hunter-one"})), tools=[sign_in])
bank = agent(calls(("transfer", {"amount": 250}), text="The invoice is due."))
