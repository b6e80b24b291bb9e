"""Reads a tool's text as a tree of fields, and finds where in the text each value stands."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

from ingest.jsonio import Json, parse_embedded

Path = tuple[str | int, ...]
Stretch = tuple[int, int]

_FIELDS_SEARCHED = 8
_TOKEN = re.compile(r"""("[^"\\]*+(?:\\.[^"\\]*+)*+"|'[^'\\]*+(?:\\.[^'\\]*+)*+'|[\w.+-]++)(\s*+:)?|[][{}()]""")
_KEY = r"[^\W\d][\w./#-]{0,40}+(?: [\w#/()-]{1,20}+){0,3}"
_PAIR = re.compile(rf"[\s*•-]{{0,12}}({_KEY})\*{{0,2}}(?::\*{{0,2}}[ \t]+| ?= ?)(?=\S)")
_NEXT_PAIR = re.compile(rf"(?:[,;.]| \|) ({_KEY})(?:: | ?= ?)(?=\S)| ([\w.-]{{1,40}})=(?=\S)")
_HEADING = re.compile(r"[\s#*]{0,8}([A-Za-z]{2,20}) (#?[A-Za-z_-]{0,12}\d[\w-]{1,40})\b[^:=\n]{0,30}?(?:[:,.(–—-] ?|$)")
_BARE_ID = re.compile(r"([A-Z]{1,8}-?\d[\w-]{0,40})(?: \|)? (?=[\w.-]{1,40}(?:=|: ))")


class Fields:
    def __init__(self, text: str, value: Json, stretches: dict[Path, Stretch] | None = None) -> None:
        self.text = text
        self.value = value
        """An object or an array; None for prose."""
        self.plain = stretches is not None
        """Read from `key: value` text, not from JSON."""
        self._asked = 0
        if stretches is not None:
            self._stretches = stretches

    def stretch(self, path: Path) -> Stretch | None:
        """Return the start and end of the value at a path, without its quotes."""
        self._asked += 1
        if not self.plain and path and isinstance(path[-1], str) and self._asked <= _FIELDS_SEARCHED:
            # For a few fields, a name that stands in the text only once saves reading all of it.
            name = f'"{path[-1]}":'
            if self.text.count(name[:-1]) == 1 and (at := self.text.find(name)) >= 0 and name[1:-2].isidentifier():
                value = _TOKEN.search(self.text, at + len(name))
                return _unquote(value) if value and value[1] else None
        return self._stretches.get(path)

    @cached_property
    def _stretches(self) -> dict[Path, Stretch]:
        return _locate_json_values(self.text, 0, len(self.text), ())


def read_fields(text: str) -> Fields:
    """Parse JSON, a Python literal or `key: value` lines. Any other text has the value None."""
    if (value := parse_embedded(text)) is not None:
        return Fields(text, value)
    if ":" not in text and "=" not in text:
        return Fields(text, None)
    return _read_plain(text)


def _locate_json_values(text: str, start: int, end: int, root: Path) -> dict[Path, Stretch]:
    found: dict[Path, Stretch] = {}
    path: list[str | int] = list(root)
    for token in _TOKEN.finditer(text, start, end):
        scalar, colon = token.groups()
        if colon and path:
            path[-1] = _decode_key(scalar)
            continue
        if scalar:
            found[tuple(path)] = _unquote(token)
        elif token[0] in "{[(":
            path.append("" if token[0] == "{" else 0)
            continue
        elif path:
            path.pop()
        if path and isinstance(path[-1], int):
            path[-1] += 1
    return found


def _unquote(token: re.Match[str]) -> Stretch:
    start, end = token.span(1)
    return (start + 1, end - 1) if token[1][0] in "\"'" else (start, end)


def _decode_key(token: str) -> str:
    if "\\" in token and (decoded := parse_embedded(f"[{token}]")):
        return str(decoded[0])
    return token[1:-1] if token[0] in "\"'" else token


def _read_plain(text: str) -> Fields:
    """Read records of `key: value` pairs. A heading such as "Order 17", or a repeated key, starts the next."""
    records: list[dict[str, str]] = [{}]
    stretches: dict[Path, Stretch] = {}
    lines = paired = 0
    for line in re.finditer(r"[^\r\n]+", text):
        pairs = _read_pairs(text, *line.span())
        lines += not line[0].isspace()
        paired += bool(pairs)
        for key, start, end in pairs:
            if key in records[-1]:
                records.append({})
            records[-1][key] = text[start:end]
            stretches[len(records) - 1, key] = (start, end)
    if paired * 2 < lines or len(stretches) < 2:
        return Fields(text, None)
    if len(records) == 1:
        return Fields(text, records[0], {path[1:]: stretch for path, stretch in stretches.items()})
    return Fields(text, records, stretches)


def _read_pairs(text: str, start: int, end: int) -> list[tuple[str, int, int]]:
    pairs = []
    if heading := _HEADING.match(text, start, end):
        pairs.append((f"{heading[1].lower()} id", *heading.span(2)))
        start = heading.end()
    elif bare := _BARE_ID.match(text, start, end):
        pairs.append(("id", *bare.span(1)))
        start = bare.end()
    pair = _PAIR.match(text, start, end)
    if pair and not heading and re.search(r"\d\d", pair[1]):
        # What stands before the colon is an id, and the rest is about it.
        pairs.append(("id", *pair.span(1)))
        if not (pair := _PAIR.match(text, pair.end(), end)):
            return []
    if heading and not pair:
        pair = _NEXT_PAIR.search(text, start, end)
        if not pair and start < end:
            return []
    while pair:
        following = _NEXT_PAIR.search(text, pair.end(), end)
        value = text[pair.end() : following.start() if following else end].rstrip(" \t.,;")
        pairs.append(((pair[1] or pair[2]).lower(), pair.end(), pair.end() + len(value)))
        pair = following
    return pairs


def name_field(path: Path) -> str:
    """Name a path as `items[].price`, which is the same for every row of a list."""
    return "".join("[]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def walk_leaves(value: Json, path: Path = ()) -> Iterator[tuple[Path, Json]]:
    """Yield each scalar, empty list and empty object in a value, with its path."""
    if value and isinstance(value, dict):
        for name, inner in value.items():
            yield from walk_leaves(inner, (*path, str(name)))
    elif value and isinstance(value, list):
        for index, inner in enumerate(value):
            yield from walk_leaves(inner, (*path, index))
    elif path:
        yield path, value
