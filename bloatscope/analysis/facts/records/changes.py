"""Follows each field of one record through its sightings."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from bloatscope.analysis.facts.naming import (
    find_id_kind,
    is_own_id,
    is_volatile,
    make_singular,
    make_wordset,
    spell_out,
    split_name,
)
from bloatscope.analysis.facts.records.identity import Sighting
from bloatscope.text.fields import Path
from ingest.jsonio import Json, JsonObject

# As a `status`, these report on the request and say nothing of the record.
_ACKNOWLEDGEMENTS = make_wordset("ok okay success successful updated saved changed modified error 200 201 204")
_MOST_PAIRED = 200
_LABELS = ("name", "title", "label", "first_name", "key")

Seen = list[tuple[Sighting, Path, Json]]


@dataclass(slots=True)
class FieldHistory:
    names: tuple[str, ...]
    """The way to it, for people."""
    seen: Seen = field(default_factory=list)


def find_changed_fields(history: list[Sighting]) -> Iterator[FieldHistory]:
    return _find_changes((), [(sighting, sighting.path, sighting.fields) for sighting in history], 0)


def _find_changes(names: tuple[str, ...], seen: Seen, depth: int) -> Iterator[FieldHistory]:
    first = seen[0][2]
    if all(value == first for _, _, value in seen):
        return
    if objects := [entry for entry in seen if isinstance(entry[2], dict)]:
        for name, inner in _group_by_field(objects, depth).items():
            if len(inner) > 1:
                yield from _find_changes((*names, name), inner, depth + 1)
    elif lists := [entry for entry in seen if isinstance(entry[2], list)]:
        for inner in _group_by_entry(lists):
            if len(inner) > 1:
                yield from _find_changes((*names[:-1], _name_entry(names, inner)), inner, depth + 1)
    else:
        # An empty field that is filled in replaces nothing.
        start = next((at for at, entry in enumerate(seen) if entry[2] not in (None, "")), len(seen))
        values = [entry for entry in seen[start:] if not _acknowledges(entry[1], entry[2])]
        if len(values) > 1:
            yield FieldHistory(names, values)


def _acknowledges(path: Path, value: Json) -> bool:
    return path[-1] in ("status", "result", "code") and str(value).lower() in _ACKNOWLEDGEMENTS


def _group_by_field(seen: Seen, depth: int) -> dict[str, Seen]:
    fields: dict[str, Seen] = {}
    for sighting, path, value in seen:
        for name, inner in value.items():
            name = str(name)
            if not is_volatile(name):
                label = name if any(map(str.isdigit, name)) and depth else spell_out(name).removeprefix("new ")
                fields.setdefault(label, []).append((sighting, (*path, name), inner))
    return fields


def _group_by_entry(seen: Seen) -> list[Seen]:
    """Group a list's entries by what they are, never by their place in the list."""
    entries: list[Seen] = []
    current: list[Seen] = []
    for sighting, path, values in seen:
        pairs = _pair_entries([entry[-1][2] for entry in current], values, replaced=sighting.use.action.writes)
        current = [current[pairs[index]] if index in pairs else [] for index in range(len(values))]
        entries += [entry for entry in current if not entry]
        for index, entry in enumerate(current):
            entry.append((sighting, (*path, index), values[index]))
    return entries


def _pair_entries(old: list[Json], new: list[Json], *, replaced: bool) -> dict[int, int]:
    """Map each new entry's index to the old one's. Only a write puts one thing in the place of another."""
    pairs: dict[int, int] = {}
    for signature in (repr, _identify_entry):
        taken = set(pairs.values())
        free: dict[str, list[int]] = {}
        for at in reversed(range(len(old))):
            if at not in taken and (key := signature(old[at])):
                free.setdefault(key, []).append(at)
        for index, value in enumerate(new):
            if index not in pairs and (same := free.get(signature(value))):
                pairs[index] = same.pop()
    gone = sorted(set(range(len(old))) - set(pairs.values()))
    came = [index for index in range(len(new)) if index not in pairs]
    if not replaced or max(len(gone), len(came)) > _MOST_PAIRED:
        return pairs
    alone = len(gone) == len(came) == 1
    scores = sorted((-_measure_likeness(old[at], new[index], alone), at, index) for at in gone for index in came)
    for score, at, index in scores:
        if score < 0 and index not in pairs and at not in pairs.values():
            pairs[index] = at
    return pairs


def _identify_entry(entry: Json) -> str:
    if not isinstance(entry, dict):
        return ""
    if "id" in entry:
        return repr(entry["id"])
    ids = [(name, value) for name, value in entry.items() if find_id_kind(str(name)) is not None or name in _LABELS]
    # A number may recur, as one train does on two days.
    dates = [value for name, value in entry.items() if "date" in split_name(str(name))]
    return repr((sorted(ids, key=str), dates)) if ids else ""


def _measure_likeness(old: Json, new: Json, alone: bool) -> float:
    if not isinstance(old, dict) or not isinstance(new, dict):
        return float(alone and type(old) is type(new))
    ids = [name for name in old if name in new and is_own_id(str(name))]
    if "id" in ids or (ids and all(old[name] != new[name] for name in ids)):
        return 0.0
    same = sum(1.0 if isinstance(value, str) else 0.25 for name, value in old.items() if new.get(name) == value)
    return same + 0.1 * (alone and old.keys() == new.keys())


def _name_entry(names: tuple[str, ...], seen: Seen) -> str:
    _, path, entry = seen[0]
    kind = make_singular(names[-1]) if names else "entry"
    if not isinstance(entry, dict):
        return kind
    return f"{kind} {_find_label(entry, seen[-1][2]) or int(path[-1]) + 1}"


def _find_label(first: JsonObject, last: JsonObject) -> str | None:
    names = [*_LABELS, *(name for name in first if find_id_kind(str(name)) is not None)]
    return next((str(first[name]) for name in names if first.get(name) and first[name] == last.get(name)), None)
