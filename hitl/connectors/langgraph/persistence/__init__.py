"""LangGraph's checkpoints and long-term memory, in the desk's database."""
