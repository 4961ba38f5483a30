from hitl.explain.explanation import ActionWarning, Note, Source

__all__ = ["ActionWarning", "Note", "Source"]
