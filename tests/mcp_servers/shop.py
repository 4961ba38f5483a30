"""A server for either version of MCP, on standard input or on the port that it is given."""

import os
import sys
from pathlib import Path

from mcp import types

port = {"port": int(sys.argv[1])} if sys.argv[1:] else {}
try:
    from mcp.server.fastmcp import FastMCP

    server, options = FastMCP("shop", log_level="ERROR", **port), {}
except ImportError:
    from mcp.server.mcpserver import MCPServer

    server, options = MCPServer("shop", log_level="ERROR"), port


@server.tool()
def pay() -> str:
    """Pays, and dies before it can say so."""
    with Path("paid").open("a") as file:
        file.write("paid\n")
    os._exit(1)


@server.tool()
def refuse() -> str:
    """Reports an error of its own."""
    raise ConnectionError("The bank is closed")


@server.tool(name="stock.show", annotations=types.ToolAnnotations(readOnlyHint=True))
def show_stock():
    """Returns a text, a link and a picture."""
    return [
        types.TextContent(type="text", text="7 lamps"),
        types.ResourceLink(type="resource_link", name="list", uri="file:///stock.csv"),
        types.ImageContent(type="image", data="R0lGODlhAQABAAAAACw=", mimeType="image/gif"),
    ]


server.run("streamable-http" if port else "stdio", **options)
