"""Lays a block's JSON out as a tree, with each field's share of the tokens and whether a reply uses it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from bloatscope.text.fields import Fields, Path, walk_leaves
from bloatscope.tokens.text import count_text
from bloatscope.views.inspector.highlights import Highlight, TextSegment, split_range
from ingest.jsonio import Json, as_text, make_printable, parse_embedded

_MOST_VALUES = 20_000


class Field(Struct, array_like=True):
    name: str
    tokens: int
    used: bool
    """A later reply mentions it, or something inside it."""
    value: list[TextSegment]
    """Empty for an object or a list that holds anything."""
    inner: list[Field]


def build_tree(text: str, tokens: int, highlights: Sequence[Highlight], used: Collection[Path] = ()) -> list[Field]:
    """Build the top-level fields, whose tokens add up to the block's.

    There are none if the text is not JSON, has too many values to draw, or has a highlight that no one value holds.
    """
    value = parse_embedded(text)
    paths = [path for path, _ in islice(walk_leaves(value), _MOST_VALUES + 1)]
    if not 0 < len(paths) <= _MOST_VALUES:
        return []
    fields = Fields(text, value)
    stretches = list(filter(None, map(fields.stretch, paths)))
    if any(sum(start < mark.end and mark.start < end for start, end in stretches) != 1 for mark in highlights):
        return []

    def build(path: Path, value: Json) -> Field:
        name = make_printable(str(path[-1])) if path else ""
        # The name comes with its quotes, its colon and a comma; an item of a list with a comma alone.
        own = count_text(f'"{name}":') + 1 if path and isinstance(path[-1], str) else 1
        if value and isinstance(value, dict | list):
            members = [(str(key), item) for key, item in value.items()] if isinstance(value, dict) else enumerate(value)
            inner = [build((*path, key), item) for key, item in members]
            return Field(
                name, own + sum(field.tokens for field in inner), any(field.used for field in inner), [], inner
            )
        stretch = fields.stretch(path)
        size = count_text(text[slice(*stretch)]) if stretch else 1
        return Field(name, own + size, path in used, _write_value(text, value, stretch, highlights), [])

    root = build((), value)
    _share_out(root.inner, tokens)
    return root.inner


def _write_value(
    text: str, value: Json, stretch: tuple[int, int] | None, highlights: Sequence[Highlight]
) -> list[TextSegment]:
    if not stretch or stretch[0] == stretch[1]:
        return [TextSegment('""' if value == "" else str(value))]
    marks = [mark for mark in highlights if stretch[0] < mark.end and mark.start < stretch[1]]
    if isinstance(value, str) and not marks:
        return [TextSegment(as_text(value))]
    return [replace(piece, text=_unescape(piece.text)) for piece in split_range(text, marks, *stretch)]


def _unescape(text: str) -> str:
    decoded = parse_embedded(f'["{text}"]') if "\\" in text else None
    return as_text(decoded[0]) if decoded and len(decoded) == 1 else text


def _share_out(fields: list[Field], tokens: int) -> None:
    """Scale the fields to whole numbers that add up to `tokens`, at every level."""
    whole, counted, given = sum(field.tokens for field in fields), 0, 0
    for field in fields:
        counted += field.tokens
        field.tokens = round(tokens * counted / whole) - given
        given += field.tokens
        _share_out(field.inner, field.tokens)
