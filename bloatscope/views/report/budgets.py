"""Holds runs to a team's context budgets."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct

from bloatscope.store import Store, inventory, measures, reads
from bloatscope.store.demo import list_demo_runs
from bloatscope.store.gate import Row
from bloatscope.text.wording import format_count
from ingest.errors import Refusal
from ingest.redaction import mask_credentials

TOLERANCE = 0.1
"""How much runs may grow against a baseline, unless the user says otherwise."""


class Budgets(Struct, frozen=True):
    peak_tokens: int | None = None
    window_share: float | None = None
    waste_share: float | None = None
    forbidden: tuple[str, ...] = ()
    """Kinds of finding."""


class Breach(Struct, frozen=True):
    run_id: str
    name: str
    origin: str
    budget: str
    """`peak-tokens`, `window-share`, `waste-share`, `input-growth`, `peak-growth`, or a kind of finding."""
    limit: float
    value: float | None
    """None where it could not be measured, which also fails."""
    call: int | None
    detail: str


def choose_runs(store: Store, named: Collection[str] = (), where: Sequence[str] = ()) -> set[str]:
    """Return the runs to check, and refuse to check none. Demo runs count only if named, or if there is no other."""
    with store.reading():
        stored, demo = {run.id for run in inventory.list_known_runs(store)}, set(list_demo_runs(store))
        chosen = {reads.find_run(store, run) for run in named} or stored
        if where:
            # Importing pandas takes longer than most checks.
            from bloatscope.cohorts.grouping import find_runs_where

            chosen &= find_runs_where(store, where, with_demo=True)
    if not chosen:
        nothing = "There are no runs to check. Name files, or load some."
        raise Refusal(f"No run fits {' and '.join(where)}." if where else nothing)
    return chosen if named else chosen - demo or chosen


def find_breaches(store: Store, run_ids: Collection[str], budgets: Budgets, window: int | None = None) -> list[Breach]:
    """List the broken budgets by run name. `window` stands in for a model's where that is unknown."""
    wanted = set(run_ids)
    return [
        Breach(row["run_id"], row["name"], row["origin"], *broken)
        for row in measures.measure_runs(store, budgets.forbidden, window)
        if row["run_id"] in wanted
        for broken in _check_run(row, budgets)
    ]


def _check_run(row: Row, budgets: Budgets) -> Iterator[tuple[str, float, float | None, int | None, str]]:
    if (peak := budgets.peak_tokens) is not None and row["peak_tokens"] > peak:
        story = f"Call {row['peak_call']} sends {row['peak_tokens']:,} tokens; the budget is {peak:,}."
        yield "peak-tokens", peak, row["peak_tokens"], row["peak_call"], story
    if (limit := budgets.window_share) is not None:
        if (share := row["window_share"] or 0) > limit:
            story = f"Call {row['fullest_call']} fills {share:.1%} of its window; the budget is {100 * limit:g}%."
            yield "window-share", limit, share, row["fullest_call"], story
        elif number := row["windowless_call"]:
            story = f"The window of the model at call {number} is unknown. Give it with --window."
            yield "window-share", limit, None, number, story
    waste = row["wasted_tokens"] / (row["input_tokens"] or 1)
    if (limit := budgets.waste_share) is not None and waste > limit:
        story = f"{waste:.1%} of the input is waste, mostly {row['main_waste']}; the budget is {100 * limit:g}%."
        yield "waste-share", limit, waste, None, story
    for found in row["forbidden"] or ():
        story = f"{format_count(found['count'], 'finding')}, such as {found['subject']}: " if found["count"] > 1 else ""
        yield found["kind"], 0, found["count"], found["call"], mask_credentials(story + found["detail"])
