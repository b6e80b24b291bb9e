"""Savings against risk for each trim, over all the runs of a set."""

from __future__ import annotations

import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from bloatscope.cohorts.statistics import Interval
from bloatscope.experiments.design import name_trim
from bloatscope.experiments.savings import RunSaving, measure_run
from bloatscope.experiments.sets import CallSet, keep_stored
from bloatscope.experiments.statistics import estimate_share
from bloatscope.replay.assembly import open_call
from bloatscope.store import Store, reads, user
from bloatscope.store.demo import list_demo_runs
from bloatscope.store.memory import stamp_runs
from bloatscope.tokens.caching import Charge
from bloatscope.trims import parse_trim

_MOST_REMEMBERED = 50_000
_measured: OrderedDict[tuple[object, ...], RunSaving] = OrderedDict()
_lock = threading.Lock()


@dataclass(frozen=True)
class Saving:
    """Sums up one trim over many runs. Shares are of the input; a negative one is a rise."""

    trim: str
    runs: list[RunSaving]

    @cached_property
    def title(self) -> str:
        return name_trim(self.trim)

    @property
    def hindsight(self) -> bool:
        return parse_trim(self.trim).hindsight

    @property
    def calls(self) -> int:
        return sum(run.calls for run in self.runs)

    @property
    def changed(self) -> int:
        return sum(run.changed for run in self.runs)

    @property
    def guarded(self) -> int:
        return sum(run.guarded for run in self.runs)

    @property
    def risk(self) -> float:
        return self.guarded / self.calls if self.calls else 0.0

    @property
    def kinds(self) -> Counter[str]:
        return sum((run.kinds for run in self.runs), Counter())

    @property
    def refusals(self) -> list[str]:
        return [run.refusal for run in self.runs if run.refusal]

    @cached_property
    def flagged(self) -> list[RunSaving]:
        """The runs in which a guard fired, those with most such calls first."""
        return sorted((run for run in self.runs if run.guarded), key=lambda run: -run.guarded)

    @cached_property
    def priced(self) -> list[RunSaving]:
        return [run for run in self.runs if run.before.cost]

    @cached_property
    def tokens_saved(self) -> int:
        return sum(run.before.tokens - run.after.tokens for run in self.runs)

    @cached_property
    def dollars_saved(self) -> float | None:
        return sum((run.before.cost or 0) - (run.after.cost or 0) for run in self.priced) if self.priced else None

    @cached_property
    def tokens(self) -> Interval:
        return _estimate_saved(self.runs, lambda charge: charge.tokens)

    @cached_property
    def cost(self) -> Interval | None:
        return _estimate_saved(self.priced, lambda charge: charge.cost or 0) if self.priced else None

    @cached_property
    def cost_without_cache(self) -> Interval | None:
        return _estimate_saved(self.priced, lambda charge: charge.cost_without_cache or 0) if self.priced else None

    @cached_property
    def cost_with_cache(self) -> Interval | None:
        """The same as `cost`, unless a log has no cache count: then it is the saving had the cache worked."""
        return _estimate_saved(self.priced, lambda charge: charge.cost_with_cache or 0) if self.priced else None

    @property
    def gain(self) -> Interval:
        """The share of the cost that is saved whether or not an unlogged cache worked, or else that of the tokens."""
        costs = filter(None, (self.cost, self.cost_with_cache))
        return min(costs, key=lambda share: share.estimate, default=self.tokens)


@dataclass(frozen=True)
class Survey:
    wanted: CallSet
    found: CallSet
    """Holds those of the wanted calls that are still in the store."""
    savings: list[Saving]
    """Has the largest saving first."""
    unmeasured: list[str]
    """Lists the trims whose text a model must write."""
    invented: bool
    """Some of the runs are the demo's."""

    @property
    def effective(self) -> list[Saving]:
        return [saving for saving in self.savings if saving.changed]


def survey_trims(
    store: Store,
    calls: CallSet,
    trims: Sequence[str],
    progress: Callable[[int, int], object] = lambda *_: None,
    preview: Callable[[Survey, int], object] | None = None,
) -> Survey:
    """`progress` is told how many runs are done, of how many, before each one that takes work.

    `preview` is given the survey so far and its number of runs, each time that number has doubled.
    """
    free = [trim for trim in trims if not parse_trim(trim).NEEDS_MODEL]
    with store.reading():
        found, prices = keep_stored(store, calls), user.read_settings(store).prices
        revisions = reads.read_revisions(store, found.calls)
        invented = not found.calls.keys().isdisjoint(list_demo_runs(store))
        # A trim with a scope looks at other runs too.
        context = {trim: (repr(prices), "scope=" in trim and stamp_runs(store)) for trim in free}
    by_trim: dict[str, list[RunSaving]] = {trim: [] for trim in free}

    def sum_up() -> Survey:
        savings = [Saving(trim, list(runs)) for trim, runs in by_trim.items()]
        savings.sort(key=lambda one: (not one.changed, -one.gain.estimate))
        return Survey(calls, found, savings, [trim for trim in trims if trim not in free], invented)

    def name(run_id: str, trim: str) -> tuple[object, ...]:
        return store.path, run_id, revisions[run_id], trim, context[trim]

    recalled = {run: {trim: one for trim in free if (one := _measured.get(name(run, trim)))} for run in found.calls}
    analyses = reads.read_analyses(store, [run for run, known in recalled.items() if len(known) < len(by_trim)])
    next_preview = 2
    for done, (run_id, known) in enumerate(recalled.items()):
        if missing := [trim for trim in free if trim not in known]:
            progress(done, len(found.calls))
            if preview and done >= next_preview:
                preview(sum_up(), done)
                next_preview = 2 * done
            known |= measure_run(open_call(store, next(analyses), 1), missing)
            _remember({name(run_id, trim): known[trim] for trim in missing})
        for trim, saving in known.items():
            by_trim[trim].append(saving)
    return sum_up()


def _remember(savings: dict[tuple[object, ...], RunSaving]) -> None:
    with _lock:
        _measured.update(savings)
        while len(_measured) > _MOST_REMEMBERED:
            _measured.popitem(last=False)


def _estimate_saved(runs: Sequence[RunSaving], amount: Callable[[Charge], float]) -> Interval:
    return estimate_share(
        [amount(run.before) - amount(run.after) for run in runs], [amount(run.before) for run in runs]
    )
