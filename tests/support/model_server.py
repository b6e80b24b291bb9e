"""A scripted model on loopback. It speaks Chat Completions, Responses, Anthropic Messages and Gemini."""

import itertools
import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from bloatscope.providers.endpoints import Endpoint, Provider

_CALL_IDS = itertools.count(1)


@dataclass
class Calls:
    """A reply that calls a tool."""

    name: str
    arguments: dict


@dataclass
class Ends:
    """A reply with a finish reason or a count of input tokens of its own."""

    reply: object
    reason: str | None = None
    counted: int | None = None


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

    @property
    def streams(self):
        return bool(self.body.get("stream")) or "streamGenerateContent" in self.path


@dataclass
class ModelServer:
    origin: str
    requests: list

    @property
    def url(self):
        return f"{self.origin}/v1"

    def endpoint(self, model="gpt-4.1", **settings):
        return Endpoint(Provider.COMPATIBLE, model, self.url, **{"retries": 0} | settings)

    def stand_in(self, provider, model, **settings):
        """Play a provider's own API, as when its base URL is set."""
        url = self.url if provider is Provider.OPENAI else self.origin
        return Endpoint(provider, model, url, **{"retries": 0, "key": "test-key"} | settings)


@pytest.fixture(autouse=True)
def no_real_model(monkeypatch):
    """Whatever the developer's shell holds, a test reaches only its own servers."""
    for provider in ("OPENAI", "ANTHROPIC", "GEMINI", "GOOGLE_GEMINI", "AZURE_OPENAI"):
        for name in ("API_KEY", "BASE_URL", "ORG_ID", "PROJECT_ID"):
            monkeypatch.delenv(f"{provider}_{name}", raising=False)
    for name in ("BLOATSCOPE_ENDPOINT", "BLOATSCOPE_ENDPOINT_KEY"):
        monkeypatch.delenv(name, raising=False)


@contextmanager
def model_server(script=lambda seen: "Hello."):
    """`script` takes a `Seen` and returns text, `Calls`, `Ends` or `Raw`. It may sleep."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            seen = Seen(self.path, {key.lower(): value for key, value in self.headers.items()}, body)
            requests.append(seen)
            reply = script(seen)
            raw = reply if isinstance(reply, Raw) else Raw(200, _write(seen, reply))
            with suppress(ConnectionError):
                self.send_response(raw.status)
                for name, value in {"Content-Type": "application/json", **raw.headers}.items():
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


def _write(seen, reply):
    body = _body(seen, reply)
    if not seen.streams:
        return json.dumps(body)
    return "".join(f"data: {json.dumps(event)}\n\n" for event in _events(seen, body))


def _body(seen, reply):
    ending = reply if isinstance(reply, Ends) else Ends(reply)
    reply, calls, name = ending.reply, isinstance(ending.reply, Calls), f"t{next(_CALL_IDS)}"
    counted = ending.counted or len(seen.text) // 4
    usage = {"input_tokens": counted, "output_tokens": 20}
    if seen.path.endswith("/messages"):
        use = calls and {"type": "tool_use", "id": name, "name": reply.name, "input": reply.arguments}
        content = [use or {"type": "text", "text": reply}]
        return {"content": content, "stop_reason": ending.reason or "end_turn", "usage": usage}
    if "contents" in seen.body:
        use = calls and {"functionCall": {"name": reply.name, "args": reply.arguments}, "thoughtSignature": "signed"}
        candidate = {"content": {"role": "model", "parts": [use or {"text": reply}]}}
        counts = {"promptTokenCount": counted, "candidatesTokenCount": 20}
        return {"candidates": [candidate | {"finishReason": ending.reason or "STOP"}], "usageMetadata": counts}
    function = calls and {"name": reply.name, "arguments": json.dumps(reply.arguments)}
    if seen.path.endswith("/responses"):
        said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
        item = {"type": "function_call", "call_id": name, **function} if calls else said
        return {"output": [item], "status": ending.reason or "completed", "usage": usage}
    message = {"tool_calls": [{"id": name, "type": "function", "function": function}]} if calls else {"content": reply}
    return {
        "choices": [{"message": {"role": "assistant", **message}, "finish_reason": ending.reason or "stop"}],
        "usage": {"prompt_tokens": counted, "completion_tokens": 20},
    }


def _events(seen, body):
    if "content" in body:
        return [
            {"type": "message_start", "message": {"usage": body["usage"]}},
            {"type": "content_block_start", "index": 0, "content_block": body["content"][0]},
            {"type": "message_delta", "delta": {"stop_reason": body["stop_reason"]}},
        ]
    if "choices" in body:
        (choice,) = body["choices"]
        chunk = {"choices": [{"delta": choice["message"], "finish_reason": choice["finish_reason"]}]}
        return [chunk, {"choices": [], "usage": body["usage"]}] if "stream_options" in seen.body else [chunk]
    return [{"type": "response.completed", "response": body} if "output" in body else body]
