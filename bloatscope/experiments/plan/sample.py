"""Measures policies on a few runs, with the costing and the guards of Experiments."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from operator import attrgetter

from bloatscope.experiments.plan.levers import Trims
from bloatscope.experiments.plan.records import Gain, Range
from bloatscope.experiments.savings import RunSaving, measure_run
from bloatscope.experiments.statistics import estimate_share
from bloatscope.trims import join_trims
from bloatscope.trims.context import CallContext

# The tokens of a trimmed input are estimated, which more runs do not make any surer.
_COUNTING_ERROR = 0.1


class PolicySample:
    """Remembers each policy that it has measured. The empty policy is the runs as they were."""

    def __init__(self, runs: Sequence[CallContext], tick: Callable[[], object]) -> None:
        """`tick` is called before each run is measured."""
        self.runs, self._tick = list(runs), tick
        self._measured: dict[str, list[RunSaving]] = {}

    def measure(self, policies: Iterable[Trims]) -> None:
        """Measure several policies in one pass, which prepares each call only once."""
        if missing := [arm for arm in dict.fromkeys(map(join_trims, policies)) if arm and arm not in self._measured]:
            found = []
            for run in self.runs:
                self._tick()
                found.append(measure_run(run, missing))
            self._measured |= {arm: [one[arm] for one in found if one[arm].before.cost] for arm in missing}

    def list_savings(self, policy: Trims) -> list[RunSaving]:
        self.measure([policy])
        return self._measured[join_trims(policy)]

    def compare(self, policy: Trims, start: Trims = ()) -> Gain:
        after = self.list_savings(policy)
        before = self.list_savings(start) if start else []

        def estimate(cost: Callable[[object], float]) -> Range:
            wholes = [cost(run.before) for run in after]
            was = [cost(run.after) for run in before] or wholes
            share = estimate_share([old - cost(run.after) for old, run in zip(was, after, strict=True)], wholes)
            margin = math.hypot(share.estimate - share.low, _COUNTING_ERROR * share.estimate)
            return Range(share.estimate, share.estimate - margin, min(1.0, share.estimate + margin))

        flagged = sum(chain((run.guarded for run in after), (-run.guarded for run in before)))
        risk = max(0, flagged) / max(1, sum(run.calls for run in after))
        return Gain(estimate(attrgetter("cost_with_cache")), estimate(attrgetter("cost")), risk)
