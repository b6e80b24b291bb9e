"""Puts a run's calls in the order in which they were made, whatever the order of their records."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

from ingest.builder import RunBuilder
from ingest.conversations import list_turns
from ingest.exchanges import Exchange
from ingest.model import Call, Run

_NUMBERED = re.compile(r"[0-9]{1,6}(\.[0-9]{1,6})+")
_Item = TypeVar("_Item")


class RunCall(NamedTuple):
    """A call, with the run whose blocks it points at."""

    run: Run
    call: Call

    def expand(self) -> Exchange:
        return Exchange(self.call, tuple(self.run.input(self.call)), tuple(self.run.output(self.call)))

    @property
    def size(self) -> int:
        return sum(end - start for start, end in self.call.spans)


def list_calls(run: Run) -> list[RunCall]:
    return [RunCall(run, call) for call in run.calls]


def build_run(run: Run, calls: Sequence[RunCall]) -> Run:
    """Returns the run with these calls, in this order, in place of its own."""
    builder = RunBuilder()
    for source, call in calls:
        builder.request(call, source.input(call), source.output(call))
    return builder.build(run)


def list_orders(items: Sequence[_Item], describe: Callable[[_Item], tuple[Call, int]]) -> list[list[_Item]]:
    """Lists the orders that the calls' times allow: as logged, by size of input, and newest first."""
    described = [describe(item) for item in items]
    timed = all(call.started_at is not None for call, _ in described)
    times = [(call.started_at or 0) * timed for call, _ in described]
    logged = range(len(items))
    orders = [sorted(logged, key=times.__getitem__)]
    if len(set(times)) < len(times):
        orders += [sorted(logged, key=lambda at: (times[at], described[at][1]))]
        orders += [sorted(logged, key=lambda at: (times[at], -at))]
    return [[items[at] for at in order] for order in dict.fromkeys(map(tuple, orders))]


def order_calls(calls: Sequence[RunCall]) -> list[RunCall]:
    """Orders by time, or else by ids such as `2.14`. Where that leaves a choice, calls follow what they carry on."""
    if any(call.started_at is None for _, call in calls) and all(_NUMBERED.fullmatch(call.id) for _, call in calls):
        return sorted(calls, key=lambda item: [int(number) for number in item.call.id.split(".")])
    orders = list_orders(calls, lambda item: (item.call, item.size))
    return next(filter(_is_chain, orders), orders[0]) if len(orders) > 1 else orders[0]


def sort_by_time(run: Run) -> Run:
    """Concurrent writers log calls as they end, not as they start."""
    calls = list_calls(run)
    keys = [(item.call.started_at or 0, item.size) for item in calls]
    if keys == sorted(keys) or (ordered := order_calls(calls)) == calls:
        return run
    return build_run(run, ordered)


def _is_chain(calls: Sequence[RunCall]) -> bool:
    """Tells whether each call that no time sets after the one before it goes on from that one's last turn."""
    for before, after in pairwise(sorted(calls, key=lambda item: item.call.thread)):
        times = {before.call.started_at, after.call.started_at}
        if before.call.thread == after.call.thread and (len(times) == 1 or None in times):
            last, turns = (list_turns(item.run.input(item.call)) for item in (before, after))
            if not last or all(turn.key != last[-1].key for turn in turns[:-1]):
                return False
    return True
