"""A scripted model on loopback. It speaks Chat Completions, Responses and Anthropic Messages."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from bloatscope.providers.endpoints import Endpoint, Provider


@dataclass
class Calls:
    """A reply that calls a tool."""

    name: str
    arguments: dict


@dataclass
class Raw:
    """Any HTTP response, such as an error or a malformed reply."""

    status: int
    body: str = '{"error": {"message": "scripted failure"}}'
    headers: dict = field(default_factory=dict)


@dataclass
class Seen:
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)


@dataclass
class ModelServer:
    origin: str
    requests: list

    @property
    def url(self):
        return f"{self.origin}/v1"

    def endpoint(self, model="gpt-4.1", **settings):
        return Endpoint(Provider.COMPATIBLE, model, self.url, **{"retries": 0} | settings)


@contextmanager
def model_server(script=lambda seen: "Hello."):
    """`script` takes a `Seen` and returns text, `Calls` or `Raw`. It may sleep."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            seen = Seen(self.path, {key.lower(): value for key, value in self.headers.items()}, body)
            requests.append(seen)
            reply = script(seen)
            raw = reply if isinstance(reply, Raw) else Raw(200, json.dumps(_body(seen, reply)))
            with suppress(ConnectionError):
                self.send_response(raw.status)
                for name, value in {"Content-Type": "application/json", "retry-after-ms": "1", **raw.headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(raw.body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield ModelServer(f"http://127.0.0.1:{server.server_port}", requests)
        finally:
            server.shutdown()


def _body(seen, reply):
    calls = isinstance(reply, Calls)
    usage = {"input_tokens": len(seen.text) // 4, "output_tokens": 20}
    if seen.path.endswith("/messages"):
        use = calls and {"type": "tool_use", "id": "t1", "name": reply.name, "input": reply.arguments}
        return {"content": [use or {"type": "text", "text": reply}], "stop_reason": "end_turn", "usage": usage}
    function = calls and {"name": reply.name, "arguments": json.dumps(reply.arguments)}
    if seen.path.endswith("/responses"):
        said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
        item = {"type": "function_call", "call_id": "t1", **function} if calls else said
        return {"output": [item], "status": "completed", "usage": usage}
    message = {"tool_calls": [{"id": "t1", "type": "function", "function": function}]} if calls else {"content": reply}
    return {
        "choices": [{"message": {"role": "assistant", **message}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": usage["input_tokens"], "completion_tokens": 20},
    }
