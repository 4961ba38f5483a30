"""The saver's earlier names, until their last users import the saver itself."""

from hitl.connectors.langgraph.saver import DatabaseSaver as Checkpoints
from hitl.connectors.langgraph.saver import writer

__all__ = ["Checkpoints", "writer"]
