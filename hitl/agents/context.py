"""The context of the built-in agents."""

from dataclasses import dataclass


@dataclass
class Context:
    """They read no settings. Declaring that keeps the chat from offering any."""

    user_id: str = ""
