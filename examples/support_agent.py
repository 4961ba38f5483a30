"""An ordinary LangChain agent. Serve it: hitl serve examples/support_agent.py:agent"""

import os

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import tool


@tool
def give_credit(customer: str, amount: float) -> str:
    """Add credit to a customer's account."""
    return f"{customer} now has {amount:.2f} more credit."


agent = create_agent(
    os.environ.get("SUPPORT_MODEL", "openai:gpt-5"),
    tools=[give_credit],
    system_prompt="You help a shop's support team. Keep your answers short.",
    middleware=[
        HumanInTheLoopMiddleware(
            {"give_credit": {"allowed_decisions": ["approve", "edit", "reject"]}}
        )
    ],
)
