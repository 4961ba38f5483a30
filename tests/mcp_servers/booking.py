"""An MCP 2 server whose tool asks for a form."""

from mcp.server.mcpserver import Context, MCPServer
from mcp.types import ElicitRequest, ElicitRequestFormParams, InputRequiredResult

server = MCPServer("booking")
FORM = {"type": "object", "properties": {"seats": {"type": "integer"}}, "required": ["seats"]}


@server.tool()
def book_table(day: str, ctx: Context) -> str | InputRequiredResult:
    """Books a table."""
    if not ctx.input_responses:
        params = ElicitRequestFormParams(message="How many seats?", requested_schema=FORM)
        return InputRequiredResult(input_requests={"party": ElicitRequest(params=params)})
    answer = ctx.input_responses["party"]
    return f"Booked {answer.content['seats']!r} on {day}" if answer.content else answer.action


server.run()
