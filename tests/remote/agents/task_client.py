"""FastMCP's client with its Tasks extension. Each line of input is a step, which it answers."""

import asyncio
import json
import sys

from fastmcp import Client
from fastmcp_tasks import ToolTask, call_tool_task

tasks = {}


async def step(url, token, verb, subject):
    async with Client(url, auth=token) as client:
        if verb == "call":  # as an agent does, which never sees the task
            result = await client.call_tool(*subject, raise_on_error=False)
            return [result.is_error, " ".join(part.text for part in result.content)]
        if verb == "start":
            task = await call_tool_task(client, *subject)
            tasks[task.task_id] = task.create_result
            return task.task_id
        created = next(iter(tasks.values())).model_copy(update={"task_id": subject})
        task = ToolTask(client, "tool", created)
        if verb == "cancel":
            await task.cancel()
        found = await (task.wait() if verb == "wait" else task.status())
        return [found.status, found.result and found.result["content"][0]["text"]]


for line in sys.stdin:
    try:
        answer = asyncio.run(step(*json.loads(line)))
    except Exception as error:
        answer = repr(error)
    print(json.dumps(answer), flush=True)
