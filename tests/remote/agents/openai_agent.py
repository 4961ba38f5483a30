"""An OpenAI Agents SDK agent, on its default time-outs. It prints what its model is told.

Its scripted model makes a branch of each name in turn, and repeats a call that is still waiting.
"""

import asyncio
import json
import sys

from agents import Agent, Model, ModelResponse, Runner, Usage, set_tracing_disabled
from agents.mcp import MCPServerStreamableHttp
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage

url, token, repository, *names = sys.argv[1:]


class Scripted(Model):
    async def get_response(self, system_instructions, input, *args, **kwargs):
        if told := input[-1].get("output"):
            print(json.dumps(told), flush=True)
            if "No result yet" not in str(told):
                names.pop(0)
        said = {"id": "end", "role": "assistant", "status": "completed", "type": "message"}
        output = ResponseOutputMessage(
            **said, content=[{"type": "output_text", "text": "Done.", "annotations": []}]
        )
        if names:
            arguments = json.dumps({"repo_path": repository, "branch_name": names[0]})
            call = {"type": "function_call", "call_id": f"call{len(input)}"}
            output = ResponseFunctionToolCall(**call, name="git_create_branch", arguments=arguments)
        return ModelResponse([output], Usage(), None)

    def stream_response(self, *args, **kwargs):
        raise NotImplementedError


async def main():
    set_tracing_disabled(True)
    headers = {"Authorization": f"Bearer {token}"}
    async with MCPServerStreamableHttp({"url": url, "headers": headers}) as desk:
        await Runner.run(Agent("Clerk", model=Scripted(), mcp_servers=[desk]), "Go", max_turns=30)


asyncio.run(main())
