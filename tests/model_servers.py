"""A local server that speaks OpenAI's, Anthropic's and Gemini's protocols, streamed or not."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

from langchain_anthropic import ChatAnthropic
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_openai import ChatOpenAI

from tests.server import serving

KEY = "stand-in-key-0123456789"
PROTOCOLS = ["chat", "responses", "anthropic", "gemini"]


@dataclass
class Reply:
    """A reply. Each call is a name and its arguments as JSON text.

    `end` is "stop", "length", "filter", "refusal", a reason in the provider's own word, "no_reason"
    (the stream closes properly without one), "closed" (it just ends), "dropped" (the connection
    breaks) or "silent" (it stays open). `error` is an event that is sent in place of the end.
    """

    text: str = ""
    calls: list = field(default_factory=list)
    end: str = "stop"
    pause: float = 0
    error: dict | None = None

    @property
    def pieces(self):
        return [self.text[i : i + 8] for i in range(0, len(self.text), 8)]

    @property
    def unfinished(self):
        return self.end in ("closed", "dropped", "silent") or bool(self.error)


@dataclass
class Refusal:
    """An HTTP error."""

    status: int
    body: dict


HANG = object()


def _chat(reply):
    usual = "tool_calls" if reply.calls else "stop"
    reasons = {"stop": usual, "refusal": "stop", "filter": "content_filter", "no_reason": None}
    reason = reasons.get(reply.end, reply.end)
    key = "refusal" if reply.end == "refusal" else "content"
    calls = [
        {"index": i, "id": f"call_{i}", "type": "function", "function": {"name": n, "arguments": a}}
        for i, (n, a) in enumerate(reply.calls)
    ]
    message = {"role": "assistant", "content": None, key: reply.text, "tool_calls": calls}
    whole = {"model": "m", "choices": [{"index": 0, "message": message, "finish_reason": reason}]}
    deltas = [{"role": "assistant"}, *({key: piece} for piece in reply.pieces)]
    choices = [{"delta": d} for d in [*deltas, *({"tool_calls": [call]} for call in calls)]]
    choices.append({"delta": {}, "finish_reason": reason})
    chunk = {"object": "chat.completion.chunk", "created": 1, "model": "m"}
    *events, last = ({**chunk, "choices": [{"index": 0, **c}]} for c in choices)
    return whole, events, [last, "[DONE]"]


def _responses(reply):
    why = {"length": "max_output_tokens", "filter": "content_filter"}.get(reply.end)
    status = "incomplete" if why else "completed"
    base = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "output": []}
    events = [{"type": "response.created", "response": {**base, "status": "in_progress"}}]
    output = []
    if reply.text:
        at = {"output_index": 0, "content_index": 0, "item_id": "msg_1"}
        item = {"type": "message", "id": "msg_1", "role": "assistant", "content": []}
        events.append({"type": "response.output_item.added", "output_index": 0, "item": item})
        if reply.end == "refusal":
            part = {"type": "refusal", "refusal": reply.text}
            events.append({"type": "response.refusal.done", "refusal": reply.text, **at})
        else:
            part = {"type": "output_text", "text": reply.text, "annotations": []}
            events += [
                {"type": "response.output_text.delta", "delta": p, **at} for p in reply.pieces
            ]
        output.append({**item, "status": status, "content": [part]})
    for i, (name, args) in enumerate(reply.calls):
        at = {"output_index": len(output)}
        item = {"type": "function_call", "id": f"fc_{i}", "call_id": f"call_{i}", "name": name}
        events += [
            {"type": "response.output_item.added", "item": {**item, "arguments": ""}, **at},
            {"type": "response.function_call_arguments.delta", "delta": args, **at},
        ]
        output.append({**item, "arguments": args, "status": status})
    details = why and {"reason": why}
    whole = {**base, "status": status, "output": output, "incomplete_details": details}
    return whole, events, [{"type": f"response.{status}", "response": whole}]


def _anthropic(reply):
    usual = "tool_use" if reply.calls else "end_turn"
    reasons = {"stop": usual, "length": "max_tokens", "no_reason": None}
    ending = {"stop_reason": reasons.get(reply.end, reply.end), "stop_sequence": None}
    usage = {"input_tokens": 1, "output_tokens": 1}
    base = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "usage": usage}
    blocks = []
    if reply.text:
        deltas = [{"type": "text_delta", "text": piece} for piece in reply.pieces]
        blocks.append(({"type": "text", "text": ""}, {"text": reply.text}, deltas))
    for i, (name, args) in enumerate(reply.calls):
        start = {"type": "tool_use", "id": f"call_{i}", "name": name, "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": args}]
        blocks.append((start, {"input": _parsed(args)}, deltas))
    events = [{"type": "message_start", "message": {**base, "content": []}}]
    for i, (start, _, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": i, "content_block": start})
        events += [{"type": "content_block_delta", "index": i, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": i})
    whole = {**base, **ending, "content": [{**start, **rest} for start, rest, _ in blocks]}
    last = [{"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]
    return whole, events, last


def _gemini(reply):
    if reply.end == "blocked":
        blocked = {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}
        return blocked, [], [blocked]

    def response(parts, **more):
        return {"candidates": [{"content": {"role": "model", "parts": parts}, **more}]}

    reason = {"stop": "STOP", "length": "MAX_TOKENS", "filter": "SAFETY"}.get(reply.end, reply.end)
    calls = [{"functionCall": {"name": name, "args": _parsed(args)}} for name, args in reply.calls]
    whole = response([*([{"text": reply.text}] if reply.text else []), *calls], finishReason=reason)
    events = [response([part]) for part in [*({"text": p} for p in reply.pieces), *calls]]
    return whole, events, [response([], finishReason=reason)]


def _parsed(args):
    """Where a protocol sends arguments as an object, text cut inside a string arrives closed."""
    return json.loads(args if args.endswith("}") else args + '"}')


def _event(data):
    name = f"event: {data['type']}\n" if isinstance(data, dict) and "type" in data else ""
    return f"{name}data: {data if isinstance(data, str) else json.dumps(data)}\n\n".encode()


class ModelServer:
    """Answers from `replies`, and keeps the bodies of its `requests`."""

    def __init__(self):
        self.url, self.replies, self.requests = "", [], []
        self.closing = threading.Event()

    def model(self, protocol, *replies, streamed=True, **options):
        """A real client that talks to this server, which will give these replies."""
        self.replies += replies
        options = {"model": "m", "api_key": KEY, "disable_streaming": not streamed, **options}
        if protocol == "anthropic":
            return ChatAnthropic(base_url=self.url, max_retries=0, **options)
        if protocol == "gemini":
            return ChatGoogleGenerativeAI(
                base_url=self.url, max_retries=1, vertexai=False, **options
            )
        responses = protocol == "responses"
        return ChatOpenAI(base_url=self.url, max_retries=0, use_responses_api=responses, **options)


@contextmanager
def model_server():
    server = ModelServer()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append(body)
            reply = server.replies.pop(0)
            self.close_connection = True
            if reply is HANG:
                server.closing.wait()
            elif isinstance(reply, Refusal):
                self.send_json(reply.status, reply.body)
            else:
                paths = {"completions": _chat, "responses": _responses, "messages": _anthropic}
                name = self.path.partition("?")[0].rpartition("/")[2]
                whole, events, last = paths.get(name, _gemini)(reply)
                if body.get("stream") or "streamGenerateContent" in self.path:
                    with suppress(ConnectionError):
                        self.send_stream(reply, events if reply.unfinished else events + last)
                else:
                    self.send_json(200, whole)

        def begin(self, status, content_type, *length):
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Connection", "close")
            self.send_header(*length)
            self.end_headers()

        def send_json(self, status, body):
            data = json.dumps(body).encode()
            self.begin(status, "application/json", "Content-Length", str(len(data)))
            self.wfile.write(data)

        def send_stream(self, reply, events):
            self.begin(200, "text/event-stream", "Transfer-Encoding", "chunked")
            for data in map(_event, [*events, *filter(None, [reply.error])]):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
                server.closing.wait(reply.pause)
            if reply.end == "silent":
                server.closing.wait()
            if reply.end != "dropped":
                self.wfile.write(b"0\r\n\r\n")

        def log_message(self, *args):
            pass

    with serving(Handler) as server.url:
        try:
            yield server
        finally:
            server.closing.set()
