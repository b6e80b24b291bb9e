"""Writes an invented conversation down as an agent's request log would."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import cache
from itertools import takewhile

from bloatscope.paths import find_app_root
from bloatscope.store.demo import DEMO_TAG, DEMO_VALUE
from bloatscope.tokens.estimator import estimate
from ingest.dialects import openai_chat
from ingest.jsonio import Json, JsonObject, as_text, digest, dumps
from ingest.model import Block, Call

# OpenAI caches a prefix from this size on, in steps.
_CACHE_FLOOR, _CACHE_STEP = 1024, 128
_TYPES = {"#": "integer", "$": "number", "?": "boolean"}


@cache
def read_script(name: str) -> JsonObject:
    """Read the prompts, documents and tools of one story."""
    return tomllib.loads((find_app_root() / "data" / "demo" / f"{name}.toml").read_text(encoding="utf-8"))


def define_function(name: str, entry: Mapping[str, str]) -> JsonObject:
    """Build a schema from `does` and a description of each parameter, whose leading #, $ or ? gives its type."""
    properties = {
        key: {"type": _TYPES.get(text[0], "string"), "description": text.lstrip("#$?")}
        for key, text in entry.items()
        if key != "does"
    }
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "description": entry["does"], "parameters": parameters}


def define_tools(catalogue: Mapping[str, Mapping[str, str]], *only: str) -> list[JsonObject]:
    return [{"type": "function", "function": define_function(name, catalogue[name])} for name in only or catalogue]


def build_labels(outcome: str, **tags: str) -> JsonObject:
    return {"outcome": outcome, "metadata": {DEMO_TAG: DEMO_VALUE, **tags}}


def name_twin(name: str, healthy: bool) -> str:
    return f"{name}-healthy" if healthy else name


class Chat:
    """A conversation with an OpenAI model. Each `say` and `use` is one logged request."""

    def __init__(self, name: str, model: str, system: str, start: datetime, **request: Json) -> None:
        self.name, self.model, self.clock = name, model, start
        self.messages: list[JsonObject] = [{"role": "system", "content": system.strip()}]
        self.pace = 1.0
        """Scales the time that the next replies take."""
        self._request = {"model": model, **request}
        self._records: list[JsonObject] = []
        self._cached: tuple[Block, ...] = ()
        self._tool_calls = 0

    def hear(self, text: str) -> None:
        self.clock += timedelta(seconds=8 + len(text) / 6)
        self.messages.append({"role": "user", "content": text})

    def say(self, text: str) -> None:
        self._reply({"role": "assistant", "content": text})

    def turn(self, heard: str, said: str) -> None:
        self.hear(heard)
        self.say(said)

    def use(self, tool: str, arguments: JsonObject, result: Json) -> None:
        self._tool_calls += 1
        call_id = f"call_{digest(tool, str(self._tool_calls))[:12]}"
        call = {"id": call_id, "type": "function", "function": {"name": tool, "arguments": dumps(arguments)}}
        self._reply({"role": "assistant", "content": None, "tool_calls": [call]})
        self.messages.append({"role": "tool", "tool_call_id": call_id, "content": as_text(result)})

    def rejected(self, why: str) -> None:
        self._log({"error": {"type": "invalid_request_error", "message": why}}, 0.2)

    def request_log(self, outcome: str, **tags: str) -> list[JsonObject]:
        return [record | build_labels(outcome, **tags) for record in self._records]

    def _reply(self, message: JsonObject) -> None:
        self._log_reply(message)
        self.messages.append(message)

    def _log_reply(self, message: JsonObject) -> None:
        call = Call(model=self.model)
        sent = openai_chat.read_request(self._request | {"messages": self.messages}).blocks
        reply = openai_chat.read_message(message)
        same = takewhile(lambda pair: pair[0].key == pair[1].key, zip(sent, self._cached, strict=False))
        prefix = estimate([block for block, _ in same], call)
        self._cached = sent
        output = estimate(reply, call)
        usage = {
            "prompt_tokens": estimate(sent, call),
            "completion_tokens": output,
            "prompt_tokens_details": {"cached_tokens": prefix - prefix % _CACHE_STEP if prefix >= _CACHE_FLOOR else 0},
        }
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        self._log({"model": self.model, "choices": [choice], "usage": usage}, self.pace * (0.6 + output / 70))

    def _log(self, response: JsonObject, seconds: float) -> None:
        self._records.append(
            {
                "run_id": self.name,
                "timestamp": self.clock.isoformat(timespec="milliseconds"),
                "seconds": round(seconds, 2),
                "request": self._request | {"messages": list(self.messages)},
                "response": response,
            }
        )
        self.clock += timedelta(seconds=seconds + 0.4)


class Transcript(Chat):
    """Keeps only the messages, for stories whose request logs would run to many megabytes."""

    def transcript(self, outcome: str, **tags: str) -> JsonObject:
        return {"id": self.name, **self._request, "messages": self.messages, **build_labels(outcome, **tags)}

    def _log_reply(self, message: JsonObject) -> None:
        pass
