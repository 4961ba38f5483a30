"""A Pydantic AI agent behind AG-UI. Only its model is scripted. Takes the port to listen on."""

import asyncio
import json
import sys
from pathlib import Path

import uvicorn
from pydantic_ai import Agent, DeferredToolRequests
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.ui.ag_ui import AGUIAdapter
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route


async def signalled(name):
    while not Path(f"signal-{name}").exists():
        await asyncio.sleep(0.02)


async def script(messages, info):
    """Read "a+b c" as two refunds at once and then a third. End by repeating their results."""
    parts = [part for message in messages for part in message.parts]
    kinds = [part.part_kind for part in parts]
    asked = kinds.count("tool-call")
    assert asked == kinds.count("tool-return") + kinds.count("retry-prompt"), "a call has no result"
    start = max(i for i, kind in enumerate(kinds) if kind == "user-prompt")
    request, turn = str(parts[start].content), parts[start:]
    if request.startswith("talk"):
        yield "The first half, "
        await signalled(request)
        yield "and the second."
        return
    done = {part.args_as_dict()["order"] for part in turn if part.part_kind == "tool-call"}
    if left := [step for step in request.split() if step.split("+")[0] not in done]:
        for i, order in enumerate(left[0].split("+")):
            args = json.dumps({"order": order, "amount": 80.0})
            yield {i: DeltaToolCall("refund", args, tool_call_id=f"c{asked + i}")}
    else:
        if request.startswith("late"):
            await signalled(request)
        yield " | ".join(["Results", *(str(p.content) for p in turn if "return" in p.part_kind)])


agent = Agent(FunctionModel(stream_function=script), output_type=[str, DeferredToolRequests])


@agent.tool_plain(requires_approval=True)
async def refund(order: str, amount: float) -> str:
    """Refund an order. One whose name starts with "slow" waits for the signal of that name."""
    with Path("ledger").open("a") as ledger:
        print(json.dumps(["refund", {"order": order, "amount": amount}]), file=ledger)
    if order.startswith("slow"):
        await signalled(order)
    if order.startswith("broken"):
        raise RuntimeError("The bank did not confirm")
    return f"Refunded {amount} on {order}"


async def run(request):
    sent = await request.json()
    with Path("ledger").open("a") as ledger:
        for entry in sent.get("resume", []):
            print(json.dumps(["resume", {"thread": sent["threadId"], **entry}]), file=ledger)
    return await AGUIAdapter.dispatch_request(request, agent=agent)


if __name__ == "__main__":
    routes = [Route("/refunds", run, methods=["POST"]), Route("/ok", PlainTextResponse("ok"))]
    uvicorn.run(Starlette(routes=routes), host="127.0.0.1", port=int(sys.argv[1]))
