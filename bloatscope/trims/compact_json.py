"""Writes JSON in fewer tokens without losing anything. The result is still JSON."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import chain, islice

import msgspec

from ingest.jsonio import Json, JsonObject


def compact_json(text: str) -> str | None:
    """Drop the spaces, and say the keys of like records once. Return None for any other text."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    # Numbers are kept as they were spelled, so that 1.10 stays 1.10.
    raw = msgspec.Raw
    try:
        value = json.loads(text, parse_float=raw, parse_int=raw, parse_constant=raw, object_pairs_hook=_read_object)
        return min(msgspec.json.encode(value), msgspec.json.encode(_tabulate(value)), key=len).decode()
    except (ValueError, RecursionError):
        return None


def _read_object(pairs: list[tuple[str, Json]]) -> JsonObject:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("one of two values for a key would be lost")
    return found


def _tabulate(value: Json) -> Json:
    if isinstance(value, dict):
        if _are_alike(records := list(value.values())) and (key := _find_own_key(value)):
            return {"keyed_by": key, **_make_table(records)}
        return {key: _tabulate(item) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    if _are_alike(value):
        return _make_table(value)
    if len(value) > 1 and all(isinstance(group, list) for group in value) and _are_alike(records := [*chain(*value)]):
        table = _make_table(records)
        rows = iter(table.pop("rows"))
        return table | {"row_groups": [list(islice(rows, len(group))) for group in value]}
    return [_tabulate(item) for item in value]


def _are_alike(records: list[Json]) -> bool:
    if len(records) < 2 or not all(isinstance(record, dict) for record in records):
        return False
    # A dot in a column's name means nesting, so a key may not have one.
    keys = list(records[0])
    return len(keys) > 1 and "." not in "".join(keys) and all(list(record) == keys for record in records)


def _find_own_key(records: dict[str, JsonObject]) -> str | None:
    """Find the field in which each record repeats the key that it stands under."""
    fields = next(iter(records.values()))
    return next((field for field in fields if all(record[field] == key for key, record in records.items())), None)


def _make_table(records: list[JsonObject]) -> JsonObject:
    columns = dict(_list_columns(records))
    rows = zip(*columns.values(), strict=True)
    return {"columns": list(columns), "rows": [[_tabulate(cell) for cell in row] for row in rows]}


def _list_columns(records: list[JsonObject], prefix: str = "") -> Iterator[tuple[str, list[Json]]]:
    for key in records[0]:
        cells = [record[key] for record in records]
        if _are_alike(cells):
            yield from _list_columns(cells, f"{prefix}{key}.")
        else:
            yield prefix + key, cells
