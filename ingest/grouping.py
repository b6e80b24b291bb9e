"""Gathers the exchanges of a log into runs, by their run id or by how they continue one another."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from msgspec import Struct
from msgspec.structs import replace

from ingest.builder import RunBuilder
from ingest.conversations import Conversations
from ingest.exchanges import Exchange
from ingest.identity import ContentIds, joining_id
from ingest.jsonio import digest
from ingest.merge import in_time_order
from ingest.model import Outcome, Run
from ingest.provider_state import ProviderState

# A shorter response id is a mock's or a local server's counter, which other logs repeat.
_UNIQUE_ID_LENGTH = 20


class Entry(Struct, frozen=True):
    """An exchange, and what its record says about its run."""

    exchange: Exchange
    name: str
    """Used only if the exchange starts a run that has no id."""
    run_id: str | None = None
    trace_id: str | None = None
    """An id that holds requests together, but that may have been made up for this one alone."""
    outcome: Outcome | None = None
    score: float | None = None
    tags: dict[str, str] = {}


@dataclass
class _Group:
    first: Entry
    builder: RunBuilder = field(default_factory=RunBuilder)
    call_ids: ContentIds = field(default_factory=ContentIds)
    outcome: Outcome | None = None
    score: float | None = None
    tags: dict[str, str] = field(default_factory=dict)
    trace_ids: dict[str, None] = field(default_factory=dict)
    delivered: set[str] = field(default_factory=set)
    provider: ProviderState = field(default_factory=ProviderState)

    def add(self, entry: Entry) -> None:
        exchange = entry.exchange
        self.outcome = entry.outcome or self.outcome
        self.score = self.score if entry.score is None else entry.score
        self.tags |= entry.tags
        self.trace_ids |= {entry.trace_id: None} if entry.trace_id else {}
        if exchange.response_id and exchange.call.started_at is not None:
            # Log shippers deliver a record at least once.
            if exchange.call.id in self.delivered:
                return
            self.delivered.add(exchange.call.id)
        call, blocks = self.provider.rebuild(exchange)
        self.builder.request(replace(call, id=self.call_ids.next(call.id)), blocks, exchange.reply)


class RunGroups:
    def __init__(self, format_name: str) -> None:
        self._format = format_name
        self._groups: dict[str | int, _Group] = {}
        self._unplaced: list[Entry] = []

    def add(self, entry: Entry) -> None:
        if entry.run_id:
            self._add(entry.run_id, entry)
        else:
            self._unplaced.append(entry)

    def runs(self) -> Iterator[Run]:
        conversations = Conversations()
        by_trace: dict[str | None, int] = {}
        for entry in _oldest_first(self._unplaced):
            number = conversations.join(entry.exchange, by_trace.get(entry.trace_id) if entry.trace_id else None)
            by_trace[entry.trace_id] = number
            self._add(number, entry)
        ids = ContentIds()
        for group in self._groups.values():
            yield self._run(group, ids)

    def _add(self, key: str | int, entry: Entry) -> None:
        if key not in self._groups:
            self._groups[key] = _Group(entry)
        self._groups[key].add(entry)

    def _run(self, group: _Group, ids: ContentIds) -> Run:
        first = group.first
        labels = Run(
            id="", name=first.name, format=self._format, outcome=group.outcome, score=group.score, tags=group.tags
        )
        run = in_time_order(group.builder.build(labels))
        if given := first.run_id or next(iter(group.trace_ids), None):
            others = tuple(joining_id(trace) for trace in group.trace_ids if trace != given)
            return replace(run, id=joining_id(given), name=given, grows=True, absorbs=others)
        if first.exchange.call.started_at or len(first.exchange.response_id or "") >= _UNIQUE_ID_LENGTH:
            return replace(run, id=ids.next(run.calls[0].id))
        # Unrelated runs can open alike, so only the whole tells them apart. A log that has
        # been written on since the last load replaces the shorter run that it held then.
        so_far = list(accumulate((call.id for call in run.calls), digest))
        shorter = tuple(ContentIds().next(content) for content in so_far[:-1])
        return replace(run, id=ids.next(so_far[-1]), absorbs=shorter)


def _oldest_first(entries: list[Entry]) -> list[Entry]:
    """Exports often put the newest first, and their times may be in whole seconds."""
    times = [time for entry in entries if (time := entry.exchange.call.started_at) is not None]
    if not entries or len(times) < len(entries):
        return entries
    return sorted(entries[:: -1 if times[0] > times[-1] else 1], key=lambda entry: entry.exchange.call.started_at or 0)
