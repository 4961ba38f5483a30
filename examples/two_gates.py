"""A job with a plan gate and a delivery gate. Serve it: hitl serve examples/two_gates.py:agent"""

from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command

import hitl


class State(MessagesState):
    steps: list[str]
    report: str


def plan(state: State) -> dict:
    return {"steps": [f"Look into: {state['messages'][-1].text}", "Sum it up"]}


def plan_gate(state: State) -> Command:
    decision = hitl.gate("plan", "plan", {"steps": state["steps"]})
    if decision["type"] == "respond":  # a real planner would ask its model here
        return Command(goto="plan_gate", update={"steps": [*state["steps"], decision["message"]]})
    if decision["type"] == "reject":
        return Command(goto=END)
    return Command(goto="work", update=decision.get("edited_action", {}).get("args", {}))


def work(state: State) -> dict:
    return {"report": "\n".join(f"- Done: {step}" for step in state["steps"])}


def deliver(state: State) -> dict:
    args = {"report": state["report"]}
    decision = hitl.gate("delivery", "post_report", args, allowed=["approve", "edit", "reject"])
    if decision["type"] == "reject":
        return {"messages": [("ai", "Nothing was posted.")]}
    return {"messages": [("ai", decision.get("edited_action", {}).get("args", args)["report"])]}


agent = StateGraph(State).add_sequence([plan, plan_gate]).add_sequence([work, deliver])
agent.add_edge(START, "plan")
