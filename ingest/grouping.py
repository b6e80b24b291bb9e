"""Gathers the exchanges of a log into runs, by their run id or by how they continue one another."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from msgspec.structs import replace

from ingest.builder import RunBuilder
from ingest.exchanges import Conversations, Exchange
from ingest.identity import ContentIds, joining_id
from ingest.jsonio import digest
from ingest.merge import in_time_order
from ingest.model import Outcome, Run


@dataclass
class _Group:
    name: str
    identified: bool
    builder: RunBuilder = field(default_factory=RunBuilder)
    call_ids: ContentIds = field(default_factory=ContentIds)
    outcome: Outcome | None = None
    score: float | None = None
    tags: dict[str, str] = field(default_factory=dict)


class RunGroups:
    def __init__(self, format_name: str) -> None:
        self._format = format_name
        self._groups: dict[str | int, _Group] = {}
        self._conversations = Conversations()

    def add(
        self,
        exchange: Exchange,
        *,
        run_id: str | None,
        name: str,
        outcome: Outcome | None = None,
        score: float | None = None,
        tags: dict[str, str] | None = None,
    ) -> None:
        """`name` is used only if this exchange starts a run that has no id."""
        key = run_id or self._conversations.join(exchange)
        if key not in self._groups:
            self._groups[key] = _Group(run_id or name, exchange.identified)
        group = self._groups[key]
        call = replace(exchange.call, id=group.call_ids.next(exchange.call.id))
        group.builder.request(call, exchange.blocks, exchange.reply)
        group.outcome = outcome or group.outcome
        group.score = group.score if score is None else score
        group.tags |= tags or {}

    def runs(self) -> Iterator[Run]:
        ids = ContentIds()
        for key, group in self._groups.items():
            labels = Run(
                id="", name=group.name, format=self._format, outcome=group.outcome, score=group.score, tags=group.tags
            )
            run = in_time_order(group.builder.build(labels))
            if isinstance(key, str):
                yield replace(run, id=joining_id(key), grows=True)
            elif group.identified:
                yield replace(run, id=ids.next(run.calls[0].id))
            else:
                # Unrelated runs can open alike, so only the whole tells them apart. A log that has
                # been written on since the last load replaces the shorter run that it held then.
                so_far = list(accumulate((call.id for call in run.calls), digest))
                shorter = tuple(ContentIds().next(content) for content in so_far[:-1])
                yield replace(run, id=ids.next(so_far[-1]), absorbs=shorter)
