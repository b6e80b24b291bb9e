"""Short ways to write the logs of Claude Code and Codex, and to look at what a call was sent."""

from datetime import UTC, datetime, timedelta

from tests.support.runs import jsonl, read

_START = datetime(2026, 3, 2, 9, tzinfo=UTC)


def at(seconds):
    return (_START + timedelta(seconds=seconds)).isoformat().replace("+00:00", "Z")


def sent(run, number):
    return [block.text for block in run.input(run.call(number))]


def only_run(content):
    (run,), problems = read(content)
    assert not problems
    return run


def write(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(jsonl(records))
    return path


class ClaudeLog:
    """Each line follows the last one, unless it is given another `parentUuid`. Each method returns the line's id."""

    def __init__(self, session="5e551011-0000-4000-8000-000000000001", start=0, prefix="u", **shared):
        self.lines = []
        self.shared = {"sessionId": session, "isSidechain": False, "cwd": "/src/shop", "version": "2.1.40", **shared}
        self._start, self._prefix = start, prefix

    def line(self, kind, **fields):
        parent = self.lines[-1]["uuid"] if self.lines else None
        uuid = f"{self._prefix}{len(self.lines) + 1}"
        own = {"type": kind, "uuid": uuid, "parentUuid": parent, "timestamp": at(self._start + len(self.lines))}
        self.lines.append(self.shared | own | fields)
        return uuid

    def user(self, content, **fields):
        return self.line("user", message={"role": "user", "content": content}, **fields)

    def reply(self, message_id, part, tokens=1000, output=5, model="claude-sonnet-4-5", **fields):
        part = {"type": "text", "text": part} if isinstance(part, str) else part
        usage = {
            "input_tokens": 4,
            "cache_creation_input_tokens": 96,
            "cache_read_input_tokens": tokens - 100,
            "output_tokens": output,
        }
        message = {"id": message_id, "role": "assistant", "model": model, "content": [part], "usage": usage}
        return self.line("assistant", message=message, **fields)

    def calls(self, message_id, tool_id, name="Read", arguments=None, **fields):
        part = {"type": "tool_use", "id": tool_id, "name": name, "input": arguments or {"path": tool_id}}
        return self.reply(message_id, part, **fields)

    def result(self, tool_id, text, **fields):
        return self.user([{"type": "tool_result", "tool_use_id": tool_id, "content": text}], **fields)


def codex_id(number):
    """Later numbers give later ids, as with the time-ordered UUIDs of Codex."""
    return f"019d0000-{number:04}-7000-8000-00000000{number:04}"


class CodexLog:
    def __init__(self, thread=10, start=0, **meta):
        self.lines, self.total, self._start = [], 0, start
        given = {"id": codex_id(thread), "cwd": "/src/shop", "base_instructions": {"text": "You write code."}}
        self.line("session_meta", given | {"cli_version": "0.130.0", "source": "cli"} | meta)

    def line(self, kind, payload):
        count = len(self.lines)
        self.lines.append({"timestamp": at(self._start + count), "ordinal": count, "type": kind, "payload": payload})

    def event(self, kind, **fields):
        self.line("event_msg", {"type": kind, **fields})

    def item(self, kind, **fields):
        self.line("response_item", {"type": kind, **fields})

    def turn(self, number, text, model="gpt-5.1-codex"):
        self.event("task_started", turn_id=codex_id(number), model_context_window=258_400)
        self.line("turn_context", {"model": model, "effort": "low"})
        self.says("user", text)
        self.event("user_message", message=text)

    def says(self, role, text):
        kind = "output_text" if role == "assistant" else "input_text"
        self.item("message", role=role, content=[{"type": kind, "text": text}])

    def calls(self, call_id, command):
        self.item("function_call", name="shell", arguments=command, call_id=call_id)

    def output(self, call_id, text):
        self.item("function_call_output", call_id=call_id, output=text)

    def usage(self, tokens):
        self.total += tokens
        last = {"input_tokens": tokens, "cached_input_tokens": tokens // 2, "output_tokens": 9}
        self.event("token_count", info={"total_token_usage": {"input_tokens": self.total}, "last_token_usage": last})

    def answer(self, text, tokens):
        self.says("assistant", text)
        self.usage(tokens)
