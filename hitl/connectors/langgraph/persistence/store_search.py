"""Searches in a LangGraph store: by filter, by meaning and by namespace."""

import inspect
import io
import logging
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from langgraph.store.base import ListNamespacesOp, PutOp, ensure_embeddings, get_text_at_path

from hitl.connectors.langgraph.models import failures
from hitl.runs import loop
from hitl.store.graph.store_items import Namespace

T = TypeVar("T")

log = logging.getLogger(__name__)

_EQUALITIES = {"$eq": operator.eq, "$ne": operator.ne}
_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


class Index:
    """Turns items and queries into vectors. When the embedder fails, it warns and returns None."""

    def __init__(self, embedder: str, embed: Any, fields: Sequence[str] | None) -> None:
        self.embedder = embedder
        self._fields = fields or ["$"]
        is_async = inspect.iscoroutinefunction(embed) or inspect.iscoroutinefunction(
            type(embed).__call__
        )
        self._embeddings = ensure_embeddings(
            (lambda texts: loop.call(embed(texts))) if is_async else embed
        )

    def embed_item(self, put: PutOp) -> bytes | None:
        """Return the vectors of the item's indexed texts, in NumPy's file format."""

        def embed() -> bytes | None:
            paths = self._fields if put.index is None else put.index or []
            texts = [text for path in paths for text in get_text_at_path(put.value, path)]
            if not texts:
                return None
            vectors = np.array(self._embeddings.embed_documents(texts), np.float32)
            file = io.BytesIO()
            np.save(file, vectors.reshape(len(texts), -1))
            return file.getvalue()

        return self._attempt(embed, "The item is saved, but search by meaning will list it last")

    def embed_query(self, query: str) -> np.ndarray | None:
        """Return the vector of a query."""
        return self._attempt(
            lambda: np.array(self._embeddings.embed_query(query), float).ravel(),
            "This search is not by meaning",
        )

    def _attempt(self, embed: Callable[[], T], consequence: str) -> T | None:
        try:
            return embed()
        except Exception as error:
            cause = failures.detail(error)
            log.warning("The store's embedder %s failed. %s: %s", self.embedder, consequence, cause)
            return None


def similarity(query: np.ndarray, stored: bytes) -> float | None:
    """Return the cosine of the item's nearest vector, or `None` if the lengths differ."""
    vectors = np.load(io.BytesIO(stored)).astype(float)
    if vectors.shape[1] != len(query):
        return None
    norms = np.linalg.norm(vectors, axis=1) * np.linalg.norm(query)
    return float(np.max(vectors @ query / np.where(norms == 0, 1, norms)))


def best_first(score: float | None) -> float:
    """Return the key by which results sort. Those without a score come last."""
    return np.inf if score is None else -score


def matches(value: Any, filter: Mapping[str, Any] | None) -> bool:
    """Return whether an item's value meets every condition of a search's filter."""
    fields = value if isinstance(value, Mapping) else {}
    return all(_meets(fields.get(name), wanted) for name, wanted in (filter or {}).items())


def list_namespaces(namespaces: Iterable[Namespace], op: ListNamespacesOp) -> list[Namespace]:
    """Return the page of these namespaces that `list_namespaces` asks for."""

    def fits(namespace: Namespace, path: Namespace, suffix: bool) -> bool:
        part = namespace[len(namespace) - len(path) :] if suffix else namespace[: len(path)]
        return len(part) == len(path) and all(
            wanted in ("*", label) for label, wanted in zip(part, path, strict=True)
        )

    conditions = op.match_conditions or ()
    found = {
        namespace[: op.max_depth]
        for namespace in namespaces
        if all(fits(namespace, c.path, c.match_type == "suffix") for c in conditions)
    }
    return sorted(found)[op.offset : op.offset + op.limit]


def _meets(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, dict):
        if any(name.startswith("$") for name in wanted):
            return all(_compares(value, name, other) for name, other in wanted.items())
        return isinstance(value, dict) and matches(value, wanted)
    if isinstance(wanted, list | tuple):
        same_length = isinstance(value, list | tuple) and len(value) == len(wanted)
        return same_length and all(map(_meets, value, wanted))
    return bool(value == wanted)


def _compares(value: Any, name: str, other: Any) -> bool:
    if name in _EQUALITIES:
        return bool(_EQUALITIES[name](value, other))
    if name not in _ORDERINGS:
        raise ValueError(f"Unsupported operator: {name}")
    try:
        return bool(_ORDERINGS[name](float(value), float(other)))
    except (TypeError, ValueError):
        # As in LangGraph's SQL stores, dates compare as text and a missing field does not match.
        both_text = isinstance(value, str) and isinstance(other, str)
        return both_text and bool(_ORDERINGS[name](value, other))
