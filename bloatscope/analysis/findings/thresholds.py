"""Defines the levels at which findings start to hold."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, get_type_hints

import msgspec
from msgspec import Meta, Struct

from ingest.errors import Refusal


def _share(title: str, description: str) -> Meta:
    return Meta(title=title, description=description, ge=0.01, le=1)


def _count(title: str, description: str) -> Meta:
    return Meta(title=title, description=description, ge=1, le=10_000_000)


class Thresholds(Struct, frozen=True, omit_defaults=True):
    window_share: Annotated[
        float, _share("Window pressure", "An input is under pressure past this share of the model's window.")
    ] = 0.7
    tool_result_share: Annotated[
        float, _share("Tool budget", "Tool results are over budget past this share of the window.")
    ] = 0.4
    large_result_tokens: Annotated[
        int, _count("Large result", "A result can be oversized from this many tokens; plain text from four times that.")
    ] = 500
    unused_share: Annotated[
        float, _share("Mostly unused", "A large result or document is reported once this share of it is unused.")
    ] = 0.7
    spent_after_calls: Annotated[
        int, _count("Spent after", "A result is spent once this many calls have re-sent it since its last use.")
    ] = 6
    spent_result_tokens: Annotated[
        int, _count("Smallest spent result", "Results with fewer tokens are never reported as spent.")
    ] = 250
    duplicate_tokens: Annotated[
        int, _count("Smallest duplicate", "Repeats of fewer tokens, such as stock phrases, are ignored.")
    ] = 50
    duplicate_likeness: Annotated[
        float, _share("Nearly the same", "Two blocks are duplicates when they share this much of their wording.")
    ] = 0.9
    long_input_tokens: Annotated[
        int, _count("Long input", "Evidence can be buried only in an input of at least this many tokens.")
    ] = 10_000
    counted_share: Annotated[
        float, _share("Silent cut", "An input was cut if the provider counted less than this share of its text.")
    ] = 0.6
    cache_break_tokens: Annotated[
        int,
        _count("Smallest cache miss", "A call's tokens outside the cache count from this many."),
    ] = 1024
    reasoning_share: Annotated[
        float, _share("Carried reasoning", "Old reasoning is reported once it is this share of an input.")
    ] = 0.25


class ThresholdField(Struct, frozen=True):
    """One threshold, as a form shows it."""

    name: str
    title: str
    help: str
    default: float
    low: float
    high: float
    share: bool
    """From 0 to 1, and otherwise a whole number."""


def _describe_field(name: str, hint: Any) -> ThresholdField:
    meta, default = hint.__metadata__[0], getattr(Thresholds(), name)
    return ThresholdField(name, meta.title, meta.description, default, meta.ge, meta.le, isinstance(default, float))


SETTINGS = {name: _describe_field(name, hint) for name, hint in get_type_hints(Thresholds, include_extras=True).items()}


def change_thresholds(thresholds: Thresholds, typed: Mapping[str, str]) -> Thresholds:
    """Apply values as people type them: `0.8` or `80%`, `2000` or `2,000`."""
    values: dict[str, float] = {}
    for key, text in typed.items():
        setting = SETTINGS.get(key.lower().replace("-", "_"))
        if setting is None:
            raise Refusal(f"{key!r} is not a threshold. These are: {', '.join(SETTINGS)}.")
        value = read_share(text) if setting.share else read_count(text)
        if value is None or not setting.low <= value <= setting.high:
            wanted = "a share such as 0.7 or 70%" if setting.share else f"a whole number from 1 to {setting.high:,}"
            raise Refusal(f"{setting.name} must be {wanted}, not {text!r}.")
        values[setting.name] = value
    return msgspec.structs.replace(thresholds, **values)


def read_share(text: str) -> float | None:
    try:
        share = float(text.strip().removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
    except ValueError:
        return None
    return share if 0 <= share <= 1 else None


def read_count(text: str) -> int | None:
    digits = text.strip().lower().replace(",", "").replace("_", "")
    if not digits.removesuffix("k").isdecimal():
        return None
    return int(digits.removesuffix("k")) * (1000 if digits.endswith("k") else 1)
