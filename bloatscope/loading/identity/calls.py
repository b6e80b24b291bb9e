"""Tells when two records are of one call, and reads them as one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from msgspec import structs

from bloatscope.loading.identity.pieces import Piece
from ingest.conversations import list_turns, spell_turn
from ingest.identity import is_unique
from ingest.model import Call, Fidelity, Kind
from ingest.ordering import RunCall

_CONTENT = ("spans", "reply", "variants", "fidelity", "tools_known", "gap", "params", "dialect", "supplied")
_FIDELITIES = (Fidelity.USAGE_ONLY, Fidelity.PARTIAL, Fidelity.REBUILT, Fidelity.EXACT)
# A gateway and a span time one call a little differently.
_CLOCK_SECONDS = 2
_CANDIDATES = 64


class CallRecord(NamedTuple):
    piece: Piece
    """The piece that first held the call."""
    content: RunCall

    @property
    def call(self) -> Call:
        return self.content.call

    def spell_turns(self) -> list[str]:
        exchange = self.content.expand()
        return [spell_turn(block) for block in list_turns(exchange.blocks + exchange.reply)]


Accept = Callable[[CallRecord, CallRecord], bool]


def list_records(piece: Piece) -> list[CallRecord]:
    return [CallRecord(piece, RunCall(piece.run, call)) for call in piece.run.calls]


def key_response(call: Call) -> Hashable | None:
    """Test servers reuse ids, so the usage is part of the key."""
    return (call.response_id, call.usage.input, call.usage.output) if call.response_id else None


def is_same_response(one: CallRecord, other: CallRecord) -> bool:
    """Decides for two records with one `key_response`, which need not be of one run."""
    names = sorted(((call.model or "").rpartition("/")[2] for call in (one.call, other.call)), key=len)
    if names[0] not in names[1]:
        return False
    unique, simultaneous = is_unique(one.call.response_id), _is_simultaneous(one.call, other.call)
    if not (unique or simultaneous) or not _has_text(one, other):
        return unique or simultaneous
    # Some test servers give every reply one real-looking id, so the text must not speak against it.
    same, turns = _count_alike(one, other)
    if one.content.run.format != other.content.run.format:
        return (unique and simultaneous) or _key_ending(one) == _key_ending(other)
    if not unique:
        return _describe_request(one) == _describe_request(other)
    edited = 2 * same >= turns and one.piece.run.name == other.piece.run.name
    return same == turns or (edited and one.call.started_at == other.call.started_at)


def match_calls(
    earlier: Sequence[CallRecord], later: Sequence[CallRecord], accept: Accept = lambda *_: True
) -> dict[int, int]:
    """Pairs records one to one, the surest evidence first. Maps an index in `later` to one in `earlier`."""
    matches: dict[int, int] = {}
    taken: set[int] = set()
    partners: dict[Piece, Piece] = {}
    for key, is_same in _RULES:
        buckets: dict[Hashable, dict[int, None]] = defaultdict(dict)
        for at, record in enumerate(earlier if len(matches) < len(later) else ()):
            if at not in taken and (found := key(record)) is not None:
                buckets[found][at] = buckets[found, record.piece][at] = None
        # A conversation's last calls are the ones that tell it from others that open alike.
        for index in reversed(range(len(later) if buckets else 0)):
            new = later[index]
            if index in matches or (found := key(new)) not in buckets:
                continue
            candidates = (*buckets.get((found, partners.get(new.piece)), ()), *islice(buckets[found], _CANDIDATES))
            match = next((at for at in candidates if is_same(earlier[at], new) and accept(earlier[at], new)), None)
            if match is not None:
                matches[index] = match
                taken.add(match)
                partners.setdefault(new.piece, earlier[match].piece)
                del buckets[found][match], buckets[found, earlier[match].piece][match]
    return matches


def combine_records(earlier: CallRecord, later: CallRecord) -> CallRecord:
    """Reads two records as one call. The later holds, unless the earlier has more of the input."""
    said = max(later, earlier, key=lambda record: _rank_content(record.call))
    # A store of format 1 kept no response ids, and today's reader knows better what the log leaves out.
    if later.call.response_id and not earlier.call.response_id and later.piece.shares_origin(earlier.piece):
        said = later if _has_text(later) else said
    # A span has a call's figures and its log records have the content, often in separate files.
    timed, other = (earlier, later) if later.call.seconds is None and earlier.call.seconds else (later, earlier)
    filled = {name: value for name, value in structs.asdict(other.call).items() if getattr(timed.call, name) is None}
    filled |= {name: getattr(said.call, name) for name in _CONTENT}
    usage = other.call.usage if timed.call.usage.input is None else timed.call.usage
    call = structs.replace(timed.call, **filled, id=earlier.call.id, usage=usage)
    return CallRecord(earlier.piece, RunCall(said.content.run, call))


@lru_cache(maxsize=16)
def measure_likeness(one: Piece, other: Piece) -> float:
    """Gives the share of the smaller piece's turns that the other has too."""
    keys = [{block.key for block in list_turns(piece.run.blocks)} for piece in (one, other)]
    return len(keys[0] & keys[1]) / (min(map(len, keys)) or 1)


def _rank_content(call: Call) -> tuple[int, bool]:
    return _FIDELITIES.index(call.fidelity), call.tools_known and "tools" not in call.supplied


def _is_edit(old: CallRecord, new: CallRecord) -> bool:
    """Decides for two records with the same time and usage, either of which may be unknown."""
    if _has_other_response(old.call, new.call):
        return False
    same, turns = _count_alike(old, new)
    alike, same_file = bool(turns) and 2 * same >= turns, new.piece.shares_origin(old.piece)
    if new.piece.run.inferred and not alike and measure_likeness(old.piece, new.piece) <= 0.5:
        return False
    witnesses = alike + same_file + (new.call.started_at is not None) + (new.call.usage.input is not None)
    return witnesses >= 3 or (alike and same_file and measure_likeness(old.piece, new.piece) > 0.5)


def _is_copy(old: CallRecord, new: CallRecord) -> bool:
    """Decides for two records that end in the same turns."""
    times, counts = [{getattr(r.call, name) for r in (old, new)} - {None} for name in ("started_at", "usage")]
    same_format = old.content.run.format == new.content.run.format
    if same_format and old.call.thread != new.call.thread:
        return False
    on_time = len(times) < 2 or (not same_format and _is_simultaneous(old.call, new.call))
    counted_alike = len({usage.input for usage in counts} - {None}) < 2
    unchanged = old.spell_turns() == new.spell_turns()
    return on_time and counted_alike and not _has_other_response(old.call, new.call) and unchanged


def _has_other_response(one: Call, other: Call) -> bool:
    return bool(one.response_id and other.response_id and one.response_id != other.response_id)


def _is_simultaneous(one: Call, other: Call) -> bool:
    if one.started_at is None or other.started_at is None:
        return False
    return abs(one.started_at - other.started_at) <= _CLOCK_SECONDS + max(one.seconds or 0, other.seconds or 0)


def _has_text(*records: CallRecord) -> bool:
    return all(record.call.fidelity is not Fidelity.USAGE_ONLY for record in records)


def _describe_request(record: CallRecord) -> tuple[object, ...]:
    exchange = record.content.expand()
    return record.call.params, record.call.continues, [block.key for block in exchange.blocks + exchange.reply]


def _count_alike(one: CallRecord, other: CallRecord) -> tuple[int, int]:
    """Counts the turns that are the same, place by place from the end, and those of the longer record."""
    turns, others = one.spell_turns(), other.spell_turns()
    return sum(a == b for a, b in zip(turns[::-1], others[::-1], strict=False)), max(len(turns), len(others))


def _key_ending(record: CallRecord) -> Hashable | None:
    run, call = record.content

    def backwards() -> Iterator[int]:
        return (at for start, end in reversed((*call.spans, call.reply)) for at in reversed(range(start, end)))

    turns = (run.blocks[at] for at in backwards() if list_turns([run.blocks[at]]))
    return tuple(map(spell_turn, islice(turns, 2))) or None


def _key_figures(record: CallRecord) -> Hashable:
    run, call = record.content
    timeless = call.started_at is None and call.usage.input is None
    turns = timeless and sum(block.kind is not Kind.TOOL_SCHEMA for block in run.input(call))
    return call.thread, call.started_at, call.usage.input, call.usage.output, turns


_RULES: list[tuple[Callable[[CallRecord], Hashable | None], Accept]] = [
    (lambda record: record.call.id, lambda *_: True),
    (lambda record: key_response(record.call), is_same_response),
    (_key_figures, _is_edit),
    (_key_ending, _is_copy),
]
