"""Decides which objects in tool results are the same record, seen at different times."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from bloatscope.analysis.facts.naming import (
    ToolKind,
    find_id_kind,
    find_nouns,
    is_own_id,
    is_volatile,
    make_singular,
    make_wordset,
    spell_out,
    split_name,
)
from bloatscope.analysis.facts.thread import Thread, ToolUse
from bloatscope.text.fields import Path
from ingest.jsonio import Json, JsonObject, dumps

_CANDIDATES = 6
_SHARED_FIELDS = 0.6
_FIELDS_OF_A_RECORD = 4
_LIKE_AN_ID = re.compile(r"#?[A-Za-z][A-Za-z_-]{0,30}\d[\w-]{1,40}")
_KEYS = make_wordset("name email code key username login handle symbol host hostname domain")
_PAGING = make_wordset("limit page offset cursor refresh force fields verbose timeout no_cache")


Shown = tuple[Path, JsonObject, dict[str, str], tuple[str, ...]]
"""A record in a result: its path, fields and ids, and the nouns that say what it is."""


@dataclass(slots=True)
class Sighting:
    """A record as one block shows it."""

    use: ToolUse
    position: int
    path: Path
    fields: JsonObject
    ids: dict[str, str]
    """By the kind of thing that each names; "" for a bare `id`."""
    about: tuple[str, ...]
    """Nouns from the names of its tool and its list."""

    @property
    def own(self) -> str | None:
        """The kind of its own id, where names tell. Its other ids point to other records."""
        if "" in self.ids:
            return ""
        return next((kind for noun in reversed(self.about) for kind in self.ids if kind.endswith(noun)), None)

    @property
    def kind(self) -> str | None:
        return next(iter(self.ids), None) if self.own is None else self.own

    @property
    def id(self) -> str | None:
        return None if self.kind is None else self.ids[self.kind]

    @property
    def name(self) -> str:
        if self.id:
            return f"{self.kind or (self.about or ('record',))[-1]} {self.id}"
        asked = [str(value) for value in self.use.arguments.values() if isinstance(value, str | int)]
        return " ".join([*(text for text in asked[:2] if len(text) <= 40), *self.about]) or spell_out(self.use.tool)


def group_sightings(thread: Thread, uses: list[ToolUse]) -> list[list[Sighting]]:
    """Return for each record its sightings in order."""
    found: list[list[Sighting]] = []
    index: dict[str, list[list[Sighting]]] = defaultdict(list)
    for use in uses:
        for sighting in _list_sightings(thread, use):
            keys = list(sighting.ids.values()) or [_describe_request(sighting)]
            candidates = (history for key in keys for history in index[key][: -_CANDIDATES - 1 : -1])
            history = next((history for history in candidates if _continues(history, sighting)), None)
            if history is None:
                found.append(history := [])
                for key in keys if sighting.own is None else [sighting.ids[sighting.own]]:
                    index[key].append(history)
            history.append(sighting)
    return found


def _describe_request(sighting: Sighting) -> str:
    """Return a stand-in for an id. A thing that is fetched with no arguments, such as the basket, exists once."""
    use = sighting.use
    if sighting.about and (not use.arguments or use.action.writes):
        return " ".join(sighting.about)
    return f"{use.tool} {dumps(use.arguments, sort_keys=True)}"


def find_ids(fields: JsonObject) -> dict[str, str]:
    return {
        kind: str(value)
        for field, value in fields.items()
        if type(value) in (str, int) and value != "" and (kind := find_id_kind(str(field))) is not None
    }


def _list_sightings(thread: Thread, use: ToolUse) -> Iterator[Sighting]:
    if use.result is None:
        return
    value, about = thread.fields(use.result).value, find_nouns(use.tool)
    asked = find_ids(use.arguments) or _find_natural_key(use.arguments, value) or _guess_id(use.arguments, about)
    shown = list(_find_records(value, (), about))
    if not shown and isinstance(value, dict):
        shown = [((), value, asked, about)] if asked or not use.action.writes else []
    elif shown and not shown[0][0] and len(value) > _FIELDS_OF_A_RECORD and "" not in shown[0][2]:
        # An order that names only its customer is still the order that was asked for.
        shown = [((), value, {kind: id for kind, id in asked.items() if kind in about} | shown[0][2], about)]
    elif asked and isinstance(value, dict) and (rest := _keep_own_fields(value, shown, asked)):
        shown = [((), rest, asked, about), *shown]
    if use.action is ToolKind.UPDATE and asked and use.call is not None and not _shows_record(shown, use.arguments):
        # Many writes answer only "ok": the new values are then those that were sent.
        yield Sighting(use, use.call, (), use.arguments, asked, about)
    # Rows that share their ids, as a price history's do, are told apart by something else.
    rows = Counter(tuple(ids.values()) for _, _, ids, _ in shown) if len(shown) > 1 else None
    for path, fields, ids, named in shown:
        if rows is None or rows[tuple(ids.values())] == 1:
            yield Sighting(use, use.result, path, fields, ids, named)
    # What stands beside a list of records, such as a basket's total, is of the whole.
    listed = isinstance(value, dict) and shown and [type(step) for step in shown[0][0]] == [str, int]
    if listed and (summary := {name: inner for name, inner in value.items() if not isinstance(inner, dict | list)}):
        yield Sighting(use, use.result, (), summary, {}, about)


def _keep_own_fields(value: JsonObject, shown: list[Shown], asked: dict[str, str]) -> JsonObject:
    """Return the fields of a record that lacks its own id, without the parts that have ids, such as a user's cards."""
    if any(not path or (len(path) == 1 and set(asked.values()) & set(ids.values())) for path, _, ids, _ in shown):
        return {}
    parts = {path[0] for path, *_ in shown}
    rest = {name: inner for name, inner in value.items() if name not in parts}
    # Beside a list of results stand only plain values, such as their count.
    listing = isinstance(value.get(str(shown[0][0][0])), list) and len(parts) == 1 and len(rest) < _FIELDS_OF_A_RECORD
    return {} if listing and not any(isinstance(inner, dict) for inner in rest.values()) else rest


def _guess_id(arguments: JsonObject, about: tuple[str, ...]) -> dict[str, str]:
    """Find the id among arguments of which none is called one: it is named like the tool, or it looks like an id."""
    named = {
        make_singular(parts[0]): str(value)
        for field, value in arguments.items()
        if len(parts := split_name(str(field))) == 1
        and about[:1] == (make_singular(parts[0]),)
        and type(value) in (str, int)
    }
    field, first = next(iter(arguments.items()), ("", None))
    return named or ({spell_out(field): first} if isinstance(first, str) and _LIKE_AN_ID.fullmatch(first) else {})


def _find_natural_key(arguments: JsonObject, record: Json) -> dict[str, str]:
    """Return the name, address or code by which a record with no id was asked for."""
    if not isinstance(record, dict):
        return {}
    return next(
        (
            {str(field): value}
            for field, value in arguments.items()
            if isinstance(value, str)
            and record.get(field) == value
            and not _KEYS.isdisjoint(split_name(str(field))[-1:])
        ),
        {},
    )


def _shows_record(shown: list[Shown], arguments: JsonObject) -> bool:
    """Tell whether the result is the record itself, and not only an acknowledgement."""
    return any(
        arguments.keys() <= fields.keys()
        or len(fields) > len(arguments) + 1
        or sum(name not in arguments and name != "status" and not is_volatile(str(name)) for name in fields) > 1
        for _, fields, _, _ in shown
    )


def _find_records(value: Json, path: Path, about: tuple[str, ...]) -> Iterator[Shown]:
    """Yield the outermost objects that have an id. Those inside them are their parts."""
    if isinstance(value, list):
        named = _are_all_named(value)
        for index, entry in enumerate(value):
            if named and not find_ids(entry):
                yield (*path, index), entry, {"name": entry["name"]}, about
            else:
                yield from _find_records(entry, (*path, index), about)
    elif isinstance(value, dict):
        if ids := find_ids(value):
            yield path, value, ids, about
            return
        for field, inner in value.items():
            if isinstance(inner, dict | list):
                held = () if field in ("data", "result", "results", "items", "rows") else find_nouns(str(field))
                yield from _find_records(inner, (*path, str(field)), (*about, *held))


def _are_all_named(entries: list[Json]) -> bool:
    """Tell whether each entry has a name that no other has."""
    names = {entry["name"] for entry in entries if isinstance(entry, dict) and isinstance(entry.get("name"), str)}
    return len(names) == len(entries)


def _continues(history: list[Sighting], new: Sighting) -> bool:
    if history[-1].position == new.position:
        return False
    if not new.ids:
        first = history[0]
        if new.use.action.writes:
            return first.use.action is ToolKind.READ and first.fields.keys() == new.fields.keys()
        return first.use.tool == new.use.tool or _are_alike(first, new)
    same_tool = next((old for old in history[: -_CANDIDATES - 1 : -1] if old.use.tool == new.use.tool), None)
    if _is_another_view(same_tool, new) if same_tool else _was_asked_otherwise(history[-1], new):
        return False
    return _is_same_record(history[0], new) or _is_same_record(history[-1], new)


def _was_asked_otherwise(old: Sighting, new: Sighting) -> bool:
    """Tell whether two tools show different things under one id, such as one flight on two dates."""
    if old.use.action is not ToolKind.READ:
        return False
    before, after = old.use.arguments, new.use.arguments
    differing = {name for name in before.keys() & after.keys() - _PAGING if before[name] != after[name]}
    if new.use.action is not ToolKind.READ:
        return not differing <= old.fields.keys()
    # Two reads that agree on nothing but a number are of two things.
    agree = [old.fields[name] == new.fields[name] for name in old.fields.keys() & new.fields.keys()]
    return bool(differing) or (agree.count(False) > 1 and agree.count(True) <= len(new.ids))


def _is_another_view(old: Sighting, new: Sighting) -> bool:
    """Tell whether one tool shows something else, such as the price for another date or a second payment."""
    if new.use.action is ToolKind.UPDATE or old.use.arguments == new.use.arguments:
        return False
    if new.use.action is ToolKind.ACT:
        return new.own is None or new.own in _KEYS
    before, after = old.use.arguments, new.use.arguments
    return any(before.get(field) != after.get(field) for field in before.keys() | after.keys() if field not in _PAGING)


def _is_same_record(old: Sighting, new: Sighting) -> bool:
    own_old, own_new = old.own, new.own
    related = bool(old.about) and (old.about[0] in new.about or (bool(new.about) and new.about[0] in old.about))
    if own_old is not None and own_new is not None:
        if old.ids[own_old] != new.ids[own_new]:
            return False
        if own_old and own_new:
            return own_old == own_new and (_are_alike(old, new) or _share_a_subject(old, new, own_old))
        return related or old.use.tool == new.use.tool or (len(old.ids[own_old]) > 4 and _are_alike(old, new))
    shared = old.ids.keys() & new.ids.keys()
    if not shared and len(old.ids) == 1 and list(old.ids.values()) == list(new.ids.values()):
        # Two tools may call one id by two names, as in `member` and `member_id`.
        return len(old.id or "") > 4 and len(new.fields) > 2 and new.fields.keys() == old.fields.keys()
    if not shared or any(old.ids[kind] != new.ids[kind] for kind in shared):
        return False
    if old.use.tool == new.use.tool:
        return True
    # Only an id is sure to name one thing in two tools.
    firm = any(is_own_id(str(field)) for field in (*old.fields, *old.use.arguments))
    rewritten = new.use.action is not ToolKind.READ and len(new.fields) > 2 and new.fields.keys() == old.fields.keys()
    return len(shared) == max(len(old.ids), len(new.ids)) and (firm or related or rewritten) and _are_alike(old, new)


def _share_a_subject(old: Sighting, new: Sighting, kind: str) -> bool:
    """Tell whether both are about the record itself: the status from `get_order_payment` is not the order's."""
    return all(
        sighting.use.action is ToolKind.UPDATE or sighting.about[-1] in (*kind.split(), "status")
        for sighting in (old, new)
    )


def _are_alike(old: Sighting, new: Sighting) -> bool:
    shared = len(old.fields.keys() & new.fields.keys())
    return shared >= _SHARED_FIELDS * min(len(old.fields), len(new.fields))
