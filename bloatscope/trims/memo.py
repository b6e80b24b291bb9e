"""Remembers work on a text, since every later call of a conversation sends the same texts again."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])
_MOST_CHARACTERS = 32_000_000
_ENTRY = 200


def remember(function: FunctionT) -> FunctionT:
    """Cache a function whose first argument is a text. The limit is on characters, since one text can be huge."""
    results: dict[tuple[Any, ...], Any] = {}
    held = 0

    @wraps(function)
    def look_up(*arguments: Any) -> Any:
        nonlocal held
        if (result := results.get(arguments)) is None:
            if (held := held + len(arguments[0]) + _ENTRY) > _MOST_CHARACTERS:
                results.clear()
                held = 0
            result = results[arguments] = function(*arguments)
        return result

    return cast(FunctionT, look_up)
