"""What the search found for one agent. It is kept in the store, and holds no trace text but tool and field names."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from bloatscope.experiments.plan.levers import Trims
from bloatscope.experiments.plan.usage import FieldList, UnusedTools
from bloatscope.store import Store, user
from bloatscope.trims import parse_trims
from ingest.jsonio import digest, dumps

_SAVED = "plan"


class Range(Struct, frozen=True):
    estimate: float
    low: float
    high: float

    def scale(self, factor: float) -> Range:
        return Range(self.estimate * factor, self.low * factor, self.high * factor)


class Gain(Struct, frozen=True):
    """What one policy saves beyond another, as shares of the untrimmed input's cost. A negative one is a rise."""

    saving: Range
    """Where a log has no cache count, the cache is taken to have worked."""
    uncached: Range
    """The same, had that cache not worked."""
    risk: float
    """The rise in the share of calls at which a guard fires."""

    @property
    def worth(self) -> float:
        """The lesser saving, less one more call for each call at risk."""
        return min(self.saving.estimate, self.uncached.estimate) - self.risk

    @property
    def is_sure(self) -> bool:
        return min(self.saving.low, self.uncached.low) > 0


class PlanStep(Struct, frozen=True):
    """One lever with its settings, and what it adds to the steps before it."""

    lever: str
    trims: Trims
    gain: Gain
    expected: float | None = None
    """What it saved on the runs of the search, if `gain` is from others."""


class Lead(Struct, frozen=True):
    """A kind of finding about the cache, which no trim mends."""

    kind: str
    runs: int
    cost: float


class SearchResult(Struct, frozen=True):
    searched: int = 0
    """The number of runs on which the steps were chosen."""
    checked: list[str] = []
    """The ids of the other runs, on which they were measured."""
    calls: int = 0
    steps: list[PlanStep] = []
    total: Gain | None = None
    expected: float | None = None
    unproven: list[PlanStep] = []
    """These saved enough in the check, but might have done so by chance."""
    rejected: list[PlanStep] = []
    input_share: float = 1.0
    """The cost of the input, as a share of the runs' cost in the store."""
    unlogged: bool = False
    """Some cache counts are missing from the logs."""
    incomplete: int = 0
    """The calls whose input the log holds only in part."""
    if_uncached: float | None = None
    """What cache markers would save, where the log does not show whether they are in use."""
    tools: UnusedTools | None = None
    fields: list[FieldList] = []
    leads: list[Lead] = []

    @property
    def policy(self) -> list[str]:
        return list(map(str, parse_trims(trim for step in self.steps for trim in step.trims)))


class SavedSearch(Struct, frozen=True):
    method: str
    """Changes with Bloatscope's code and the user's settings."""
    stamp: str
    """Changes with the agent's runs."""
    runs: int
    tokens: int
    result: SearchResult


def stamp_method(store: Store) -> str:
    return digest(_digest_source(), user.read_settings(store).stamp())


@cache
def _digest_source() -> str:
    package = Path(__file__).parents[2]
    files = (file for folder in ("trims", "experiments") for file in sorted((package / folder).rglob("*.py")))
    return digest(*(file.read_text("utf-8") for file in files))


def load_searches(store: Store, where: Sequence[str]) -> dict[str, SavedSearch]:
    """Load what was found under these filters, by each agent's anchor. What another method found is left out."""
    with store.reading():
        method, items = stamp_method(store), user.list_saved(store, _SAVED, item_id=_name_scope(where))
    return {str(one.run_id): msgspec.convert(one.body, SavedSearch) for one in items if one.body["method"] == method}


def save_search(store: Store, where: Sequence[str], anchor: str, search: SavedSearch) -> None:
    user.save(store, _SAVED, _name_scope(where), msgspec.to_builtins(search), anchor)


def _name_scope(where: Sequence[str]) -> str:
    return digest(dumps(sorted(where)))
