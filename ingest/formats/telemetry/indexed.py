"""Lists that OpenInference and OpenLLMetry spread over attributes such as `llm.input_messages.3.message.role`."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import lru_cache

from ingest.dialects import loose
from ingest.dialects.base import Blocks
from ingest.jsonio import Json, JsonObject, as_text

IndexedItem = tuple[tuple[str, str], ...]
"""One item: the rest of each of its keys, with the value."""
_INDEXED = re.compile(r"([a-z_.]+)\.(\d{1,9})(?:\.(.+))?")
_WRAPPERS = {"message", "message_content", "tool_call", "tool", "document", "annotation", "evaluation"}
_RENAMED = {"function_call_name": "function_call.name", "function_call_arguments_json": "function_call.arguments"}
# Every span repeats its conversation so far, so the same items come again and again.
_REMEMBERED = 8192


class Lists:
    """The indexed attributes of one span, and apart from them the `rest`."""

    def __init__(self, attributes: JsonObject) -> None:
        self.rest: JsonObject = {}
        self._lists: dict[str, dict[int, list[tuple[str, str]]]] = defaultdict(lambda: defaultdict(list))
        for (key, value), place in zip(attributes.items(), map(_parse_key, attributes), strict=True):
            if place:
                name, index, field = place
                self._lists[name][index].append((field, value if type(value) is str else as_text(value)))
            else:
                self.rest[key] = value

    def get(self, *names: str) -> list[IndexedItem]:
        lists = (self._lists[name] for name in sorted(self._lists.keys() & names))
        return [tuple(items[index]) for items in lists for index in sorted(items)]

    def has_holes(self, *names: str) -> bool:
        indexes = [index for name in names for index in self._lists.get(name, ())]
        return bool(indexes) and max(indexes) >= len(indexes)


@lru_cache(maxsize=65536)
def _parse_key(key: str) -> tuple[str, int, str] | None:
    found = _INDEXED.fullmatch(key)
    return (found[1], int(found[2]), found[3] or "content") if found else None


def nest(fields: IndexedItem) -> JsonObject:
    """Turn an item into an object, without the words that only repeat what it is."""
    item: JsonObject = {}
    for key, value in fields:
        *path, last = _split_path(key)
        target = item
        for word in path:
            if not isinstance(target.get(word), dict):
                target[word] = {}
            target = target[word]
        target[last] = value
    return {key: _restore_lists(value) for key, value in item.items()}


@lru_cache(maxsize=_REMEMBERED)
def _split_path(key: str) -> list[str]:
    words = [word for word in key.split(".") if word not in _WRAPPERS] or ["content"]
    return _RENAMED.get(words[0], ".".join(words)).split(".")


def _restore_lists(value: Json) -> Json:
    if not isinstance(value, dict):
        return value
    if all(key.isdecimal() for key in value):
        return [_restore_lists(value[key]) for key in sorted(value, key=int)]
    return {key: _restore_lists(item) for key, item in value.items()}


def read_messages(items: list[IndexedItem], role: str) -> Blocks:
    """Read a list of messages. `role` is for a lone item that names none, as a completion's prompt does."""
    if len(items) > 1 and "role" not in _list_keys(items[0]):
        # The SDK's limit can take the first message's role and leave its text.
        role = "assistant" if nest(items[1]).get("role") in ("user", "tool") else role
    return tuple([block for fields in items for block in _read_message(fields, role)])


def _list_keys(fields: IndexedItem) -> set[str]:
    return {key.removeprefix("message.") for key, _ in fields}


@lru_cache(maxsize=_REMEMBERED)
def _read_message(fields: IndexedItem, role: str) -> Blocks:
    message = nest(fields)
    if "contents" in message:
        # Instrumentations that write both repeat the text in `content`.
        message["content"] = message.pop("contents")
    elif "user" in message or "prompt" in message:
        message["content"] = message.get("user") or message["prompt"]
    if not message.keys() & {"content", "tool_calls", "function_call", "tool_call_id"}:
        return ()
    # Anthropic's tool results are recorded under the role that they are sent with.
    role = "tool" if message.get("tool_call_id") else message.get("role") or role
    return loose.read_messages(message | {"role": role})


def read_tools(items: list[IndexedItem]) -> Blocks:
    return tuple([block for fields in items for block in _read_tool(fields)])


@lru_cache(maxsize=_REMEMBERED)
def _read_tool(fields: IndexedItem) -> Blocks:
    tool = nest(fields)
    return loose.read_tools(tool.get("json_schema") or tool.get("content") or tool)
