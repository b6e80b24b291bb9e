"""Turns a caller's request into plain JSON, and a trimmed one back into the caller's own values."""

from __future__ import annotations

from base64 import b64encode
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

from bloatscope.trims.parts import Part
from ingest.dialects import gemini, openai_responses
from ingest.dialects.assemble import assemble
from ingest.jsonio import Json, JsonObject, dumps
from ingest.model import Block

_SCALARS = frozenset({str, int, float, bool, type(None)})
_MOST_REMEMBERED = 8192
_written: dict[tuple[str, ...], list[Json]] = {}
_Originals = defaultdict[str, deque[Any]]


def to_json(value: Any) -> Json:
    """Convert what the SDKs accept in a request, such as their own reply objects, tuples and bytes."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, dict | Mapping):
        return {key: item if type(item) in _SCALARS else to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if isinstance(value, bytes):
        return b64encode(value).decode()
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return to_json(value.model_dump(exclude_unset=True, by_alias=True))
    # An SDK's "not given" is false, and an enum member is a string already.
    return getattr(value, "value", str(value)) if isinstance(value, str) else str(value) if value else None


def copy_containers(value: Any) -> Any:
    """Copy the dicts and lists, so that changing the result cannot change the argument. Other objects are shared."""
    if type(value) is dict:
        return {key: item if type(item) in _SCALARS else copy_containers(item) for key, item in value.items()}
    return [copy_containers(item) for item in value] if type(value) is list else value


def name_message_list(dialect: str) -> str:
    return {gemini.NAME: "contents", openai_responses.NAME: "input"}.get(dialect, "messages")


def splice_messages(
    before: Sequence[Part], after: Sequence[Part], request: Mapping[str, Any], body: JsonObject, dialect: str
) -> dict[str, Any] | None:
    """Write only the messages that changed, which is far quicker. Return None if more than their content did."""
    key = name_message_list(dialect)
    if not is_same_layout(before, after) or type(request.get(key)) is not list:
        return None
    changed = {new.message for old, new in zip(before, after, strict=True) if old.block is not new.block}
    trimmed: dict[str, Any] = copy_containers(dict(request))
    # The list's messages come last, after the schemas and any instructions that stand apart.
    first = (before[-1].message or 0) + 1 - len(body[key])
    for number, parts in groupby(after, key=attrgetter("message")):
        if number in changed:
            index = number - first
            if index < 0 or request[key][index] != body[key][index]:
                return None
            if len(written := _write_messages([part.block for part in parts], dialect)) != 1:
                return None
            trimmed[key][index] = copy_containers(written[0])
    return trimmed


def _write_messages(blocks: Sequence[Block], dialect: str) -> list[Json]:
    """Write the blocks of one message. The result is shared with later calls, so it must be copied."""
    if (written := _written.get(hashes := tuple([block.hash for block in blocks]))) is None:
        if len(_written) >= _MOST_REMEMBERED:
            _written.clear()
        written = _written[hashes] = assemble(blocks, dialect, {}).get(name_message_list(dialect), [])
    return written


def is_same_layout(before: Sequence[Part], after: Sequence[Part]) -> bool:
    return len(before) == len(after) and all(
        old is new or (old.position == new.position and old.block.seam is new.block.seam and new.block.native)
        for old, new in zip(before, after, strict=True)
    )


def restore_originals(trimmed: JsonObject, plain: JsonObject, given: Mapping[str, Any]) -> dict[str, Any]:
    """Put the caller's own values back wherever the trims left them alone. `plain` is `given` as JSON."""
    restored = {}
    for key in [*(key for key in given if key in trimmed), *(key for key in trimmed if key not in given)]:
        if key in plain and trimmed[key] == plain[key]:
            restored[key] = copy_containers(given[key])
        else:
            originals: _Originals = defaultdict(deque)
            _index_items(plain.get(key), given.get(key), originals)
            restored[key] = _restore_items(trimmed[key], originals)
    return restored


def _index_items(plain: Json, given: Any, originals: _Originals) -> None:
    """Index messages, parts and tools, which are the items of lists, by what they say."""
    if isinstance(plain, list) and isinstance(given, list | tuple):
        for spelled, item in zip(plain, given, strict=True):
            if isinstance(spelled, dict):
                originals[dumps(spelled, sort_keys=True)].append(item)
                _index_items(spelled, item, originals)
    elif isinstance(plain, dict):
        for key, spelled in plain.items():
            if isinstance(spelled, list):
                _index_items(
                    spelled, given[key] if isinstance(given, Mapping) else getattr(given, key, None), originals
                )


def _restore_items(value: Json, originals: _Originals) -> Any:
    if isinstance(value, dict):
        return {key: _restore_items(item, originals) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    return [
        copy_containers(same.popleft())
        if (same := originals.get(dumps(item, sort_keys=True)))
        else _restore_items(item, originals)
        for item in value
    ]
