"""Agents behind the AG-UI adapters of LangGraph and Google ADK. Takes the port to listen on.

Each is served on its adapter's defaults, and under `/outcome` with the protocol's own interrupts.
"""

import sys

import graphs
import uvicorn
from ag_ui_adk import ADKAgent, add_adk_fastapi_endpoint
from ag_ui_langgraph import LangGraphAgent, add_langgraph_fastapi_endpoint
from fastapi import FastAPI
from google.adk.agents import LlmAgent
from google.adk.apps import App, ResumabilityConfig
from google.adk.models import BaseLlm, LlmResponse
from google.adk.tools import FunctionTool
from google.genai.types import Content, Part
from langgraph.checkpoint.memory import InMemorySaver


async def refund(order: str, amount: float, tool_context) -> str:
    """Refund an order. If its name starts with "own", ask here, and take any answer as a yes."""
    if not tool_context.tool_confirmation:
        tool_context.request_confirmation(hint="Is this refund right?")
        return "Waiting"
    return await graphs.refund.coroutine(order, amount)


class Clerk(BaseLlm):
    """Reads "a+b c" as two refunds at once and then a third. It ends by repeating their results."""

    async def generate_content_async(self, request, stream=False):
        parts = [(said.role, part) for said in request.contents for part in said.parts]
        start = max(i for i, (role, part) in enumerate(parts) if role == "user" and part.text)
        turn = [part for _, part in parts[start:]]
        done = {part.function_call.args["order"] for part in turn if part.function_call}
        if left := [step for step in turn[0].text.split() if step.split("+")[0] not in done]:
            reply = [
                Part.from_function_call(name="refund", args={"order": order, "amount": 80.0})
                for order in left[0].split("+")
            ]
        else:
            results = [part.function_response for part in turn if part.function_response]
            said = [str(value) for result in results for value in result.response.values()]
            reply = [Part(text=" | ".join(["Results", *said]))]
        yield LlmResponse(content=Content(role="model", parts=reply))


app = FastAPI()
app.get("/ok")(lambda: "ok")
for folder, options in {"": {}, "/outcome": {"emit_interrupt_outcome": True}}.items():
    for name in ("refunds", "nested", "asker", "payer", "pair", "stepper"):
        graph = getattr(graphs, name).copy({"checkpointer": InMemorySaver()})
        served = LangGraphAgent(name=name, graph=graph, **options)
        add_langgraph_fastapi_endpoint(app, served, f"{folder}/{name}")
    tools = [FunctionTool(refund, require_confirmation=lambda order, **_: order[:3] != "own")]
    clerk = App(
        name="shop",
        root_agent=LlmAgent(name="clerk", model=Clerk(model="scripted"), tools=tools),
        resumability_config=ResumabilityConfig(is_resumable=True),
    )
    served = ADKAgent.from_app(clerk, user_id="desk", **options)
    add_adk_fastapi_endpoint(app, served, path=f"{folder}/adk")

if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]))
