"""A chat model that answers by rules, so that an agent can be tried without a key."""

import json
import re
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    ToolCall,
    ToolMessage,
    get_notification_metadata,
)
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

Rules = Callable[[Sequence[BaseMessage], Sequence[str]], AIMessage]
"""From the conversation so far and the names of the tools, to the next reply."""

# Chinese has no spaces, so two characters stand for a word.
_WORD = re.compile(r"[一-鿿]{1,2}|[^\s一-鿿]+\s*|\s+")
_PAUSE_SECONDS = 0.015
_PAUSED_WORDS = 60


def call(name: str, args: dict[str, Any]) -> ToolCall:
    """Return a tool call with a new id."""
    return ToolCall(name=name, args=args, id=f"call_{uuid.uuid4().hex}", type="tool_call")


class DemoModel(BaseChatModel):
    """A chat model without state, whose rules see the whole conversation each time."""

    rules: Rules
    tool_names: tuple[str, ...] = ()

    @property
    def _llm_type(self) -> str:
        return "demo"

    def bind_tools(
        self,
        tools: Sequence[dict[str, Any] | type | Callable[..., Any] | BaseTool],
        *,
        tool_choice: str | None = None,
        **kwargs: Any,
    ) -> Runnable[LanguageModelInput, AIMessage]:
        """Return a copy that knows these tools by name."""
        names = tuple(convert_to_openai_tool(tool)["function"]["name"] for tool in tools)
        return self.model_copy(update={"tool_names": names})

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        reply = self.rules(messages, self.tool_names)
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        reply = self.rules(messages, self.tool_names)
        for count, word in enumerate(_WORD.findall(reply.text)):
            yield ChatGenerationChunk(message=AIMessageChunk(content=word))
            # The pause lets a person see the reply stream; a long quotation need not crawl.
            if count < _PAUSED_WORDS:
                time.sleep(_PAUSE_SECONDS)
        calls = [
            tool_call_chunk(name=c["name"], args=json.dumps(c["args"]), id=c["id"], index=index)
            for index, c in enumerate(reply.tool_calls)
        ]
        last = AIMessageChunk(content="", tool_call_chunks=calls, chunk_position="last")
        yield ChatGenerationChunk(message=last)


Kind = Literal["ran", "failed", "rejected", "answered"]

# LangChain marks a rejection in metadata, but gives its reason, and an edit, only in the text.
_REASON = "` with reason: "
_EDIT = re.compile(r"Note: [^\n]*? Executed instead: \S+ with arguments (\{[^\n]*\})\.(?:\n|\Z)")


@dataclass(frozen=True)
class Outcome:
    """One finished call. `text` is the tool's result, or the reviewer's reason or answer."""

    name: str
    kind: Kind
    text: str
    proposed: dict[str, Any]
    edited: dict[str, Any] | None = None

    @property
    def args(self) -> dict[str, Any]:
        """Return the edited arguments, or the proposed ones if there was no edit."""
        return self.proposed if self.edited is None else self.edited


def outcomes(messages: Sequence[BaseMessage]) -> list[Outcome]:
    """Return the outcomes of the calls that have just finished, in the order of the calls."""
    if not isinstance(messages[-1], ToolMessage):
        return []
    results = {m.tool_call_id: m for m in messages if isinstance(m, ToolMessage)}
    calls = next(m.tool_calls for m in reversed(messages) if isinstance(m, AIMessage))
    return [_outcome(call, results[call["id"]]) for call in calls if call["id"] in results]


def _outcome(call: ToolCall, result: ToolMessage) -> Outcome:
    name, proposed, text = call["name"], call["args"], str(result.text)
    note = get_notification_metadata(result)
    decision = note.get("data", {}).get("decision") if note else None
    if decision == "respond":
        return Outcome(name, "answered", text, proposed)
    if decision == "reject":
        return Outcome(name, "rejected", text.partition(_REASON)[2], proposed)
    kind: Kind = "failed" if result.status == "error" else "ran"
    if edit := _EDIT.match(text):
        own = text[edit.end() :].removeprefix("\nTool response:\n")
        return Outcome(name, kind, own, proposed, json.loads(edit[1]))
    return Outcome(name, kind, text, proposed)
