"""Events: the sentences that the desk itself stores, each as a code with parameters.

The English sentence is stored beside the code, for programs and for the audit trail. A page calls
`show`, which chooses the words in the reader's language. The other modules here list the codes.
"""

from dataclasses import dataclass
from typing import Any

from hitl.domain.events import sentences
from hitl.i18n import _

TEMPLATES = sentences.OF_REVIEWS | sentences.OF_RUNS | sentences.OF_MODELS | sentences.OF_REMOTE


@dataclass(frozen=True, init=False)
class Event:
    """A code and its parameters, which are text, numbers or other events. `str` gives English.

    A parameter named `action` holds an action's title, and is translated if the catalog has it.
    """

    code: str
    params: dict[str, Any]

    def __init__(self, code: str, /, **params: Any) -> None:
        TEMPLATES[code].format(**params)  # an unknown code or a missing parameter fails here
        object.__setattr__(self, "code", code)
        object.__setattr__(self, "params", params)

    def __str__(self) -> str:
        return TEMPLATES[self.code].format(**self.params)

    def __hash__(self) -> int:
        return hash(str(self))

    def translated(self) -> str:
        """Return the sentence in the reader's language."""
        params = {k: v.translated() if isinstance(v, Event) else v for k, v in self.params.items()}
        if "action" in params:
            params["action"] = _(params["action"])
        return _(TEMPLATES[self.code]).format(**params)


Text = str | Event


def show(text: Text) -> str:
    """Return an event in the reader's language, and any other text as it was written."""
    return text.translated() if isinstance(text, Event) else text


def to_json(value: Any) -> Any:
    """Return an event as JSON, and any other value as it is."""
    if not isinstance(value, Event):
        return value
    return {"code": value.code, "params": {k: to_json(v) for k, v in value.params.items()}}


def from_json(value: Any) -> Any:
    """Undo `to_json`. Return None for an event that this version has no sentence for."""
    if not isinstance(value, dict):
        return value
    try:
        params = {name: from_json(param) for name, param in value["params"].items()}
        return Event(value["code"], **{k: v for k, v in params.items() if v is not None})
    except KeyError:
        return None
