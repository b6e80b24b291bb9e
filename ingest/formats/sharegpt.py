"""ShareGPT data sets, with tool calls as LLaMA-Factory or the Hermes template writes them."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator

from ingest import tables
from ingest.dialects import base, loose
from ingest.dialects.loose_parts import get_first
from ingest.errors import Refusal
from ingest.files import Record, TraceFile
from ingest.formats import transcript
from ingest.identity import ContentIds
from ingest.jsonio import Json, JsonObject, as_text, parse_embedded
from ingest.model import Role, Run

NAME = "sharegpt"
_TURNS = ("conversations", "conversation")
_ASSISTANTS = {"chatgpt", "bing", "bard", "function_call"}
_THOUGHT = re.compile(r"\s*<think>.*?</think>", re.DOTALL)


def recognises(file: TraceFile) -> bool:
    return any(map(_has_turns, tables.sample(file)))


def _has_turns(record: JsonObject) -> bool:
    turns = loose.unpack(get_first(record, *_TURNS))
    if "messages" in record or not isinstance(turns, list):
        return False
    shapes = (turn.keys() for turn in turns if isinstance(turn, dict))
    return any(keys >= {"from", "value"} or keys >= {"role", "content"} for keys in shapes)


def read(file: TraceFile) -> Iterator[Run]:
    ids = ContentIds()
    for record in tables.records(file):
        with file.reading(record.line):
            converted = Record(_convert_record(record.value), record.line)
            yield transcript.read_record(file, converted, ids.next(record.value), NAME)


def _convert_record(record: JsonObject) -> JsonObject:
    turns = base.require_list(loose.unpack(get_first(record, *_TURNS)), "conversations")
    if not turns:
        raise Refusal("the record has no `conversations`")
    messages = _convert_turns(turns)
    if record.get("system") and messages[0]["role"] != "system":
        messages.insert(0, {"role": "system", "content": record["system"]})
    # The Hermes template spells the tools out in the system prompt, so they are counted there.
    spelt_out = messages[0]["role"] == "system" and "<tools>" in as_text(messages[0].get("content"))
    rest = {key: value for key, value in record.items() if key not in (*_TURNS, "system")}
    return rest | {"messages": messages} | ({"tools": []} if spelt_out else {})


def _convert_turns(turns: list[Json]) -> list[JsonObject]:
    """Write the turns as Chat Completions messages. Calls have no ids, so results answer them in order."""
    messages: list[JsonObject] = []
    waiting: deque[str] = deque()
    for number, turn in enumerate(turns, 1):
        speaker, said = as_text(get_first(turn, "from", "role")).strip().lower(), get_first(turn, "value", "content")
        role = Role.ASSISTANT if speaker in _ASSISTANTS else base.read_role({"role": speaker})
        if turn.get("tool_calls") or turn.get("tool_call_id"):
            messages.append(turn | {"role": role.value})
        elif role is Role.ASSISTANT and isinstance(said, str):
            text, functions = _split_calls(said, is_call=speaker == "function_call")
            calls = [_write_call(f"call_{number}_{index}", one) for index, one in enumerate(functions, 1)]
            messages.append({"role": "assistant", "content": text} | ({"tool_calls": calls} if calls else {}))
            waiting = deque(call["id"] for call in calls)
        elif role is Role.TOOL and waiting:
            for result in _split_results(as_text(said), len(waiting)):
                messages.append({"role": "tool", "tool_call_id": waiting.popleft(), "content": result})
        else:
            # Where calls are written in prose, their results reach the model as a user's words.
            messages.append({"role": "user" if role is Role.TOOL else role.value, "content": said})
    return messages


def _split_tagged(text: str, tag: str) -> tuple[str, list[str]]:
    """Return the text outside a tag, and the content of each of its elements."""
    outside, *rest = text.split(f"<{tag}>")
    elements = [piece.partition(f"</{tag}>") for piece in rest]
    return (outside + "".join(after for _, _, after in elements)).strip(), [inner.strip() for inner, _, _ in elements]


def _split_calls(said: str, *, is_call: bool) -> tuple[str, list[JsonObject]]:
    text, written = _split_tagged(said, "tool_call")
    if is_call and not written:
        text = thought[0] if (thought := _THOUGHT.match(said)) else ""
        written = [said[len(text) :]]
    calls = [call for value in map(parse_embedded, written) for call in (value if isinstance(value, list) else [value])]
    return (text, calls) if calls and all(isinstance(call, dict) and "name" in call for call in calls) else (said, [])


def _write_call(call_id: str, function: JsonObject) -> JsonObject:
    arguments = as_text(get_first(function, "arguments", "parameters") or {})
    return {"id": call_id, "type": "function", "function": {"name": function["name"], "arguments": arguments}}


def _split_results(said: str, most: int) -> list[str]:
    outside, results = _split_tagged(said, "tool_response")
    if 0 < len(results) <= most and not outside:
        return results
    listed = parse_embedded(said) if most > 1 else None
    return [as_text(item) for item in listed] if isinstance(listed, list) and len(listed) == most else [said]
