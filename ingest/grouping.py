"""Gathers the exchanges of a log into runs, by their run id or by how they continue one another."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce

from msgspec import Struct
from msgspec.structs import replace

from ingest.builder import RunBuilder
from ingest.conflicts import describe_conflict, find_clash
from ingest.conversations import Conversations
from ingest.exchanges import Exchange
from ingest.identity import ContentIds, is_unique, make_joining_id, vary_id
from ingest.jsonio import digest
from ingest.model import Outcome, Run
from ingest.ordering import build_run, list_calls, list_orders, order_calls, sort_by_time
from ingest.provider_state import ProviderState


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
    builder: RunBuilder = field(default_factory=RunBuilder)
    call_ids: ContentIds = field(default_factory=ContentIds)
    provider: ProviderState = field(default_factory=ProviderState)
    labels: dict[str, Run] = field(default_factory=dict)
    """What each call's record says about the run, by call id."""

    def add(self, entry: Entry, format_name: str) -> None:
        exchange = entry.exchange
        call, blocks = self.provider.rebuild(exchange)
        call = replace(call, id=self.call_ids.next(call.id), trace_id=entry.trace_id)
        self.builder.request(call, blocks, exchange.reply)
        self.labels[call.id] = Run(
            id="", name=entry.name, format=format_name, outcome=entry.outcome, score=entry.score, tags=entry.tags
        )

    def label(self, run: Run) -> Run:
        labels = [self.labels[call.id] for call in run.calls]
        return replace(fold_labels(labels), name=labels[0].name, blocks=run.blocks, calls=run.calls)

    def build(self) -> Run:
        return self.label(sort_by_time(self.builder.build(Run(id="", name="", format=""))))

    def split(self) -> list[Run]:
        """Returns one run, unless conversations that do not carry each other on conflict in outcome or tag."""
        whole = self.build()
        if not any(
            labels.outcome not in (None, whole.outcome) or find_clash(labels.tags, whole.tags)
            for labels in self.labels.values()
        ):
            return [whole]
        calls = list_calls(whole)
        runs: list[Run] = []
        for indexes in group_conversations([item.expand() for item in calls]):
            run = self.label(replace(whole, calls=tuple(calls[at].call for at in indexes)))
            at = next((at for at in reversed(range(len(runs))) if not describe_conflict(runs[at], run)), None)
            if at is None:
                runs.append(run)
            else:
                runs[at] = replace(fold_labels([runs[at], run]), calls=runs[at].calls + run.calls)
        return [self.label(build_run(run, order_calls(list_calls(run)))) for run in runs] if runs[1:] else [whole]


class RunGroups:
    def __init__(self, format_name: str) -> None:
        self._format = format_name
        self._named: dict[str, _Group] = defaultdict(_Group)
        self._unplaced: list[Entry] = []
        self._delivered: set[tuple[str | None, str]] = set()

    def add(self, entry: Entry) -> None:
        call = entry.exchange.call
        # Log shippers deliver a record at least once. But two strangers can say "Hi" in the same second.
        if call.started_at is not None and (entry.run_id or call.response_id or call.started_at % 1):
            if (entry.run_id, call.id) in self._delivered:
                return
            self._delivered.add((entry.run_id, call.id))
        if entry.run_id:
            self._named[entry.run_id].add(entry, self._format)
        else:
            self._unplaced.append(entry)

    def runs(self) -> Iterator[Run]:
        for name, group in self._named.items():
            for number, run in enumerate(group.split()):
                run_id = vary_id(make_joining_id(name), run.calls[0].id) if number else make_joining_id(name)
                yield replace(run, id=run_id, name=name, grows=True, absorbs=_list_traces(run, name))
        ids = ContentIds()
        for indexes in group_conversations([e.exchange.changed(trace_id=e.trace_id) for e in self._unplaced]):
            group = _Group()
            for index in indexes:
                group.add(self._unplaced[index], self._format)
            yield identify_inferred(group.build(), ids)


def group_conversations(exchanges: Sequence[Exchange], arms: Sequence[Hashable] = ()) -> list[list[int]]:
    """Returns each conversation's exchanges, by index and in order. Where it can, an exchange stays in its arm."""

    def group(order: list[int]) -> list[list[int]]:
        conversations, by_trace, found = Conversations(), dict[str | None, int](), defaultdict(list)
        for at in order:
            trace = exchanges[at].call.trace_id
            number = conversations.join(exchanges[at], by_trace.get(trace) if trace else None, arms and arms[at])
            by_trace[trace] = number
            found[number].append(at)
        return list(found.values())

    orders = list_orders(range(len(exchanges)), lambda at: (exchanges[at].call, len(exchanges[at].blocks)))
    return min(map(group, orders), key=len)


def identify_inferred(run: Run, ids: ContentIds) -> Run:
    """Gives an id to a run that no id in its log names."""
    first, run = run.calls[0], replace(run, inferred=True, grows=False, absorbs=())
    if trace := next((call.trace_id for call in run.calls if call.trace_id), None):
        return replace(run, id=make_joining_id(trace), name=trace, grows=True, absorbs=_list_traces(run, trace))
    if first.started_at or is_unique(first.response_id):
        return replace(run, id=ids.next(first.id))
    # Unrelated runs can open alike, so only the whole tells them apart.
    return replace(run, id=ids.next(reduce(digest, (call.id for call in run.calls))))


def fold_labels(runs: Iterable[Run]) -> Run:
    """Returns the last run, with each title, outcome, score and tag that only an earlier one has."""

    def fold(earlier: Run, later: Run) -> Run:
        return replace(
            later,
            title=later.title or earlier.title,
            outcome=later.outcome or earlier.outcome,
            score=earlier.score if later.score is None else later.score,
            failed_checks=(later if later.outcome else earlier).failed_checks,
            tags=earlier.tags | later.tags,
            retrieval_tools=tuple(sorted({*earlier.retrieval_tools, *later.retrieval_tools})),
        )

    return reduce(fold, runs)


def _list_traces(run: Run, own: str) -> tuple[str, ...]:
    return tuple(
        sorted({make_joining_id(call.trace_id) for call in run.calls if call.trace_id} - {make_joining_id(own)})
    )
