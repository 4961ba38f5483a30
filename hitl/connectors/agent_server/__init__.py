"""The connector for a graph on a LangGraph Agent Server."""
