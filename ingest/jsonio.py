"""Reads and writes JSON as real logs have it: NaN and half an emoji survive a round trip."""

from __future__ import annotations

import ast
import hashlib
import json
import warnings
from itertools import chain
from typing import Any

import msgspec

from ingest import limits

Json = Any
JsonObject = dict[str, Any]


class _NonFinite(float):
    """msgspec would write a plain NaN as null. It refuses a subclass, so `dumps` keeps the value."""


DECODER = json.JSONDecoder(parse_constant=_NonFinite)
_ENCODER = msgspec.json.Encoder()


def loads(text: str | bytes) -> Json:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return json.loads(text, parse_constant=_NonFinite)


def dumps(value: Json, *, sort_keys: bool = False) -> str:
    """Write compact JSON that is always valid UTF-8."""
    try:
        return msgspec.json.encode(value, order="sorted" if sort_keys else None).decode()
    except (TypeError, UnicodeEncodeError, OverflowError):
        return json.dumps(value, separators=(",", ":"), sort_keys=sort_keys, default=str)


def dump_bytes(value: Json) -> bytes:
    """Write what `dumps` does, without the cost of decoding it."""
    try:
        return _ENCODER.encode(value)
    except (TypeError, UnicodeEncodeError, OverflowError):
        return dumps(value).encode()


def dump_strictly(value: Json) -> str:
    """Write JSON that any parser takes: NaN becomes null, and half an emoji a replacement character."""
    try:
        return msgspec.json.encode(value).decode()
    except (TypeError, UnicodeEncodeError):
        text = make_printable(json.dumps(value, ensure_ascii=False, default=str))
        return msgspec.json.encode(json.loads(text, parse_constant=lambda _: None)).decode()


def make_printable(text: str) -> str:
    """Replace lone surrogates, since neither DuckDB nor a browser takes them."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def as_text(value: Json) -> str:
    """Return a string as it is, None as the empty string, and anything else as JSON."""
    if isinstance(value, str):
        return make_printable(value)
    return "" if value is None else dumps(value)


def parse_embedded(text: str) -> Json:
    """Parse the object or array that a text spells, as JSON or as a Python literal. Return None for prose."""
    text = text.strip()
    if text[:1] + text[-1:] not in ("{}", "[]"):
        return None
    try:
        value = loads(text)
    except (ValueError, RecursionError):
        try:
            with warnings.catch_warnings(action="ignore"):
                value = ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return None
    if text.count("[") + text.count("{") > limits.NESTING and is_too_deep(value):
        return None
    return value if isinstance(value, dict | list) else None


def is_too_deep(value: Json) -> bool:
    level = [value]
    for _ in range(limits.NESTING + 1):
        containers = [item.values() if type(item) is dict else item for item in level if type(item) in (dict, list)]
        if not containers:
            return False
        level = list(chain.from_iterable(containers))
    return True


def digest(*parts: str) -> str:
    """Hash the parts to 128 bits, as hex, that name this content wherever it is met."""
    return hashlib.sha256("\x1f".join(parts).encode("utf-8", "surrogatepass")).hexdigest()[:32]
