"""What the API needs of the gateway. Importing this needs the MCP libraries."""

from hitl.connectors.outside.caller import GatewayCaller, Task, Ticket, refusal
from hitl.connectors.outside.gateway import Gateway

__all__ = ["Gateway", "GatewayCaller", "Task", "Ticket", "refusal"]
