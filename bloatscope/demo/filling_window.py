"""A coding agent adds 4,400 tokens a step to its first 6,000, until a window of 200,000 is full."""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from itertools import product
from random import Random

from bloatscope.demo.recording import build_labels, define_function, name_twin, read_script
from bloatscope.tokens.estimator import estimate, get_estimator
from ingest.dialects import anthropic
from ingest.jsonio import JsonObject, digest
from ingest.model import Call, Kind, Role, make_block

_MODEL, _WINDOW = "claude-haiku-4-5", 200_000
_START, _REASONING, _CALL, _RESULT = 6_000, 300, 100, 4_000
_STEPS, _READS_AT, _EDITS_AT = 45, 4, 31
_FAULTY_FILE = "pricing/surcharges.py"


class _Session:
    def __init__(self, healthy: bool) -> None:
        self.story, self.random, self.healthy = read_script("filling-window"), Random(0), healthy
        self.clock = datetime(2026, 3, 12, 14, 0, tzinfo=UTC)
        self.records: list[JsonObject] = []
        self.messages: list[JsonObject] = [{"role": "user", "content": self.story["task"]}]
        self.size, self.cached = _START, 0
        self.guide = ""
        bare = estimate(anthropic.read_request(self._request()).blocks, Call(model=_MODEL, dialect=anthropic.NAME))
        self.guide = _fill("\nRepository guide:\n", self._convention, _START - bare)

    def step(self, tool: str, arguments: JsonObject, result: str, result_tokens: int = _RESULT) -> None:
        name = digest(str(len(self.records)))
        thinking = _fill("", self._thought, _REASONING + _CALL // 2)
        reply: list[JsonObject] = [
            {"type": "thinking", "thinking": thinking, "signature": name},
            {"type": "tool_use", "id": f"toolu_{name[:20]}", "name": tool, "input": arguments},
        ]
        self.answer(reply, "tool_use")
        returned = {"type": "tool_result", "tool_use_id": f"toolu_{name[:20]}", "content": result}
        self.messages += [{"role": "assistant", "content": reply}, {"role": "user", "content": [returned]}]
        self.size += _REASONING + _CALL + result_tokens

    def answer(self, content: list[JsonObject], stop_reason: str) -> None:
        usage = {
            "input_tokens": 0,
            "cache_read_input_tokens": self.cached,
            "cache_creation_input_tokens": self.size - self.cached,
            "output_tokens": _REASONING + _CALL,
        }
        self.log({"type": "message", "model": _MODEL, "content": content, "stop_reason": stop_reason, "usage": usage})
        self.cached = self.size if self.healthy else 0

    def log(self, response: JsonObject) -> None:
        seconds = round(3 + (self.size - self.cached) / 20_000, 2)
        self.records.append(
            {
                "run_id": name_twin("filling-window", self.healthy),
                "timestamp": self.clock.isoformat(),
                "seconds": seconds,
                "request": self._request(),
                "response": response,
                **build_labels("success" if self.healthy else "failure", app="coding"),
            }
        )
        self.clock += timedelta(seconds=round(seconds) + 1)

    def source(self, opening: str) -> str:
        return _fill(opening, self._function, _RESULT)

    def _request(self) -> JsonObject:
        clock = "" if self.healthy else f"Current time: {self.clock:%Y-%m-%d %H:%M:%S} UTC\n"
        functions = [define_function(name, entry) for name, entry in self.story["tools"].items()]
        return {
            "model": _MODEL,
            "max_tokens": 2048,
            "thinking": {"type": "enabled", "budget_tokens": 1024},
            "cache_control": {"type": "ephemeral"},
            "system": clock + self.story["system"] + self.guide,
            "tools": [{"input_schema": entry.pop("parameters"), **entry} for entry in functions],
            "messages": list(self.messages),
        }

    def _worded(self, template: str) -> str:
        words = {kind: self.random.choice(self.story[f"{kind}s"]) for kind in ("verb", "noun", "field", "package")}
        return template.format(**words, number=self.random.randint(2, 900))

    def _thought(self) -> str:
        return self._worded(self.random.choice(self.story["thoughts"])) + " "

    def _convention(self) -> str:
        return self._worded("- `{package}.{verb}_{noun}` owns the `{field}` of a {noun}; see design note {number}.\n")

    def _function(self) -> str:
        return self._worded(
            '\n\ndef {verb}_{noun}_by_{field}(store, limit={number}):\n    rows = store.{package}.select("{noun}")\n'
            "    return sorted(rows, key=lambda row: row.{field})[:limit]\n"
        )


def build_records(healthy: bool) -> list[JsonObject]:
    session = _Session(healthy)
    (_fix_at_once if healthy else _wander)(session, session.story)
    return session.records


def _wander(session: _Session, story: JsonObject) -> None:
    paths = (f"{package}/{module}.py" for package, module in product(story["packages"], story["modules"]))
    faulty = session.source(story["surcharge"])
    for step, path in zip(range(1, _STEPS + 1), paths, strict=True):
        if step == _READS_AT:
            session.step("read_file", {"path": _FAULTY_FILE}, faulty)
        elif step == _EDITS_AT:
            edited = faulty.replace(story["faulty"], story["fixed"])
            session.step("edit_file", _edit(story), f"Edited {_FAULTY_FILE}. It now reads:\n{edited}")
        else:
            session.step("read_file", {"path": path}, session.source(f'"""{path}"""\n'))
    too_long = f"prompt is too long: {session.size} tokens > {_WINDOW} maximum"
    session.log({"type": "error", "error": {"type": "invalid_request_error", "message": too_long}})


def _fix_at_once(session: _Session, story: JsonObject) -> None:
    """Script an agent that a test leads to the faulty line, so that no old copy of the file stays in its context."""
    for path in ("pricing/rules.py", "pricing/service.py"):
        session.step("read_file", {"path": path}, session.source(f'"""{path}"""\n'))
    session.step("run_tests", {"path": "tests/pricing"}, story["failing_test"], 60)
    session.step("edit_file", _edit(story), f"Edited {_FAULTY_FILE}.", 10)
    session.answer([{"type": "text", "text": story["summary"]}], "end_turn")


def _edit(story: JsonObject) -> JsonObject:
    return {"path": _FAULTY_FILE, "old_string": story["faulty"], "new_string": story["fixed"]}


def _fill(opening: str, more: Callable[[], str], tokens: int) -> str:
    """Make text of about this many tokens, as the model counts them."""
    estimator, pieces = get_estimator(_MODEL, anthropic.NAME), [opening]

    def size(text: str) -> int:
        return estimator.block(make_block(Kind.TEXT, Role.USER, text))

    while (missing := tokens - size("".join(pieces))) > 10:
        sample = more()
        pieces += [sample, *(more() for _ in range(missing * 9 // 10 // size(sample)))]
    return "".join(pieces)
