"""The ways to shorten a request, and how they are spelled: `NAME` or `NAME:K=V,K=V`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from importlib import import_module
from typing import cast

import msgspec

from bloatscope.trims.base import Trim
from bloatscope.trims.combination import Combination
from ingest.errors import Refusal

# They are applied in this order, so that what needs the recorded text comes before what rewrites it.
_NAMES = (
    *("restore-instructions", "drop-superseded", "dedupe", "drop-reasoning", "strip-encoded"),
    *("project-fields", "manifest", "top-passages"),
    *("drop-unused-tools", "tool-search", "isolate", "working-state", "summarize", "sliding-window"),
    *("shrink-results", "mask-in-steps", "mask-results", "tool-budget", "auto", "cache-markers"),
)
# A comma inside a list of fields starts no new setting.
_BETWEEN_SETTINGS = re.compile(r",(?=[^,]*=)")


class _TrimTable(Mapping[str, type[Trim]]):
    """Finds `some-trim` as `SomeTrim` in `some_trim.py`, so that an agent loads only the trims that it uses."""

    def __getitem__(self, name: str) -> type[Trim]:
        if name not in _NAMES:
            raise KeyError(name)
        module = import_module(f"{__name__}.{name.replace('-', '_')}")
        return cast(type[Trim], getattr(module, name.title().replace("-", "")))

    def __iter__(self) -> Iterator[str]:
        return iter(_NAMES)

    def __len__(self) -> int:
        return len(_NAMES)


TRIMS = _TrimTable()


def parse_trim(spelling: str) -> Trim:
    if "&" in spelling:
        trims = parse_trims([spelling])
        return Combination(tuple(trims)) if trims[1:] else trims[0]
    name, _, listed = spelling.partition(":")
    name = name.strip().lower().replace("_", "-")
    if name not in TRIMS:
        close = get_close_matches(name, _NAMES, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"The trims are: {', '.join(TRIMS)}."
        raise Refusal(f"There is no trim called {name!r}. {hint}")
    known, settings = TRIMS[name].__struct_fields__, {}
    for setting in filter(str.strip, _BETWEEN_SETTINGS.split(listed.strip(", "))):
        key, equals, value = setting.partition("=")
        if not equals or key.strip().lower() not in known:
            takes = f"It takes {', '.join(f'{field}=…' for field in known)}." if known else "It has no settings."
            raise Refusal(f"{name} does not understand {setting.strip()!r}. {takes}")
        settings[key.strip().lower()] = value.strip()
    try:
        return msgspec.convert(settings, TRIMS[name], strict=False)
    except msgspec.ValidationError as error:
        cause, _, field = str(error).partition(" - at `$.")
        key = field.rstrip("`")
        wanted = cause.replace("`", "").partition(", got")[0]
        raise Refusal(f"{name} cannot take {key}={settings.get(key, '')}. {wanted}.") from None


def parse_trims(spellings: Iterable[str]) -> list[Trim]:
    """Parse trims into the order in which they are applied. Of two spellings for one tool, the later holds."""
    trims = (parse_trim(one) for spelling in spellings for one in spelling.split("&"))
    chosen = {(trim.NAME, getattr(trim, "tool", "")): trim for trim in trims}
    return sorted(chosen.values(), key=lambda trim: _NAMES.index(trim.NAME))


def join_trims(spellings: Iterable[str]) -> str:
    """Spell trims as one, which Experiments tries together."""
    return " & ".join(map(str, parse_trims(spellings)))
