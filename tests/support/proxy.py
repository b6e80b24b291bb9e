"""The real `bloatscope proxy` as a process, and a scripted upstream on loopback that speaks the four APIs."""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2

from bloatscope.store import reads

ROOT = Path(__file__).parents[2]
WORDS = ("The atlas ", "is on loan.")
REPLY = "".join(WORDS)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


class ProxyProcess:
    """Runs on a free port, with none of this machine's keys or endpoints in its environment."""

    def __init__(self, upstream_url, db, *arguments):
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        kept = {name: os.environ[name] for name in ("PATH", "HOME", "TMPDIR") if name in os.environ}
        command = ["proxy", "--upstream", upstream_url, "--port", "0", "--db", str(db), *arguments]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "bloatscope", *command],
            stdout=self._log,
            stderr=self._log,
            env=kept | {"PYTHONPATH": str(ROOT)},
            start_new_session=True,
        )
        wait_until(lambda: "Ctrl+C" in self.output or self.process.poll() is not None)
        assert self.process.poll() is None, self.output
        self.url, self.port = re.search(r"(http://127\.0\.0\.1:(\d+))", self.output).groups()

    @property
    def output(self):
        return Path(self._log.name).read_text()

    def stop(self):
        """Send SIGTERM, and return the exit status."""
        self.process.terminate()
        return self.process.wait(300)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


@dataclass
class Received:
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class ScriptedUpstream(ThreadingHTTPServer):
    """`script` takes the handler and the request, and answers it. By default it answers as a provider would."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.received = []
        self.script = answer_as_provider
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        request = Received(self.command, self.requestline.split()[1], self.headers, body)
        self.server.received.append(request)
        self.server.script(self, request)

    do_GET = do_POST = do_PUT = do_DELETE = answer

    def send(self, body, status=200, headers=()):
        body = body if isinstance(body, bytes) else json.dumps(body, indent=1).encode()
        self._open(status, [("Content-Type", "application/json"), ("Content-Length", len(body)), *headers])
        self.wfile.write(body)

    def open_stream(self):
        self._open(200, [("Content-Type", "text/event-stream"), ("Transfer-Encoding", "chunked")])

    def send_event(self, event):
        name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
        self.send_chunk(f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode())

    def send_chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _open(self, status, headers):
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()

    def log_message(self, *_):
        pass


def answer_as_provider(handler, request):
    path = request.target.partition("?")[0].rpartition("/")[2]
    whole, events = {"completions": chat, "responses": responses, "messages": messages}.get(path, gemini)()
    if not (request.json.get("stream") or "streamGenerateContent" in path):
        handler.send(whole)
        return
    handler.open_stream()
    for event in events:
        handler.send_event(event)
    handler.send_chunk(b"")


def chat(words=WORDS):
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "model": "gpt-4.1", "created": 1}
    usage = {"usage": {"prompt_tokens": 40, "completion_tokens": 6, "total_tokens": 46}}
    choice = {"index": 0, "finish_reason": "stop"}
    events = [head | {"choices": [{"index": 0, "delta": {"role": "assistant", "content": word}}]} for word in words]
    events += [head | {"choices": [choice | {"delta": {}}]} | usage, "[DONE]"]
    return head | usage | {"choices": [choice | {"message": {"role": "assistant", "content": "".join(words)}}]}, events


def responses():
    content = [{"type": "output_text", "text": REPLY, "annotations": []}]
    item = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "content": content}
    head = {"id": f"resp_{uuid.uuid4().hex}", "object": "response", "model": "gpt-4.1", "output": []}
    whole = head | {"status": "completed", "output": [item], "usage": {"input_tokens": 40, "output_tokens": 6}}
    deltas = [{"type": "response.output_text.delta", "delta": word} for word in WORDS]
    return whole, [
        {"type": "response.created", "response": head},
        *deltas,
        {"type": "response.completed", "response": whole},
    ]


def messages():
    head = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": "claude-sonnet-4-5"}
    head |= {"content": [], "usage": {"input_tokens": 40, "output_tokens": 6}}
    events = [
        {"type": "message_start", "message": head},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": word}} for word in WORDS),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 6}},
        {"type": "message_stop"},
    ]
    return head | {"content": [{"type": "text", "text": REPLY}], "stop_reason": "end_turn"}, events


def gemini():
    head = {"responseId": uuid.uuid4().hex, "usageMetadata": {"promptTokenCount": 40, "candidatesTokenCount": 6}}

    def say(text, **rest):
        return head | {"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, **rest}]}

    return say(REPLY, finishReason="STOP"), [say(WORDS[0]), say(WORDS[1], finishReason="STOP")]


def post(proxy, body, path="/v1/chat/completions", headers=()):
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    return httpx2.post(proxy.url + path, content=content, headers=dict(headers), trust_env=False, timeout=120)


def ask(*turns, **rest):
    """Write a Chat request whose turns are the user's and the model's, in turn."""
    messages = [{"role": "assistant" if at % 2 else "user", "content": text} for at, text in enumerate(turns)]
    return {"model": "gpt-4.1", "messages": messages, **rest}


def read_runs(store):
    """Read the stored runs, by the text that opens them."""
    runs = [stored.run for stored in reads.read_runs(store, list(reads.read_revisions(store)))]
    by_opening = {next(block.text for block in run.blocks if block.role == "user"): run for run in runs}
    assert len(by_opening) == len(runs)
    return by_opening


def read_everything(store):
    """Read every cell of the store, whose file is compressed, and every file beside it."""
    tables = store.rows("SELECT table_name FROM duckdb_tables() WHERE database_name = 'store'")
    cells = str([store.rows(f"FROM {table['table_name']}") for table in tables])
    return cells + "".join(path.read_text("latin-1") for path in store.path.parent.rglob("*") if path.is_file())
