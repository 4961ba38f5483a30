"""An MCP 1 server, on standard input or on the port that it is given."""

import os
import sys
from pathlib import Path

from mcp.server.fastmcp import FastMCP

server = FastMCP("tracker", port=int(sys.argv[1]) if sys.argv[1:] else 0, log_level="ERROR")


@server.tool()
def file_ticket(title: str) -> str:
    """Files a ticket."""
    return f"{title} for {os.environ.get('TEAM')} in {Path.cwd().name}"


@server.tool()
def count_tickets() -> str:
    """Counts the tickets."""
    return "7 tickets"


@server.tool()
def send_email() -> str:
    """Has the name of a built-in tool."""
    return "wrong tool"


server.run("streamable-http" if sys.argv[1:] else "stdio")
