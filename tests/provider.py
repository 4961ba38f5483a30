"""A local server that speaks OpenAI's chat protocol, from a list of replies."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

from tests.server import serving


@contextmanager
def provider(replies, seen=None):
    """Each reply is a text, a (tool, args) pair or an HTTP status. Yields the base URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if seen is not None:
                seen.append((self.path, self.headers["Authorization"], body))
            reply = replies.pop(0)
            failed = isinstance(reply, int)
            self.send_response(reply if failed else 200)
            streams = body.get("stream") and not failed
            self.send_header("Content-Type", "text/event-stream" if streams else "application/json")
            self.send_header("X-Should-Retry", "false")
            self.end_headers()
            self.wfile.write(b'{"error": {"message": "No"}}' if failed else _body(reply, streams))

        def log_message(self, *args):
            pass

    with serving(Handler) as address:
        yield f"{address}/v1"


def _body(reply, streams):
    if isinstance(reply, str):
        delta, reason = {"content": reply}, "stop"
    else:
        function = {"name": reply[0], "arguments": json.dumps(reply[1])}
        call = {"index": 0, "id": "call_0", "type": "function", "function": function}
        delta, reason = {"tool_calls": [call]}, "tool_calls"
    if not streams:
        choice = {"index": 0, "message": {"role": "assistant", **delta}, "finish_reason": reason}
        return json.dumps({"model": "m", "choices": [choice]}).encode()
    choices = [{"delta": {"role": "assistant", **delta}}, {"delta": {}, "finish_reason": reason}]
    chunks = [json.dumps({"model": "m", "choices": [{"index": 0, **c}]}) for c in choices]
    return "".join(f"data: {chunk}\n\n" for chunk in [*chunks, "[DONE]"]).encode()
