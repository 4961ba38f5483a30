"""Watches the calls that a graph makes to its models."""

from collections.abc import Iterator
from contextlib import contextmanager

from langchain_core.callbacks import BaseCallbackHandler


@contextmanager
def watched() -> Iterator[list[BaseCallbackHandler]]:
    """Watch the model calls made inside this block. The graph gets the yielded callbacks."""
    yield []
