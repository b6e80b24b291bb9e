"""Works out which runs are tries at the same task, for Cohorts and for a check against a baseline."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

SIGNS = {"task": "task", "opening": "first user message", "name": "name"}
"""The columns of `store.cohorts.read_tasks` that can show two runs to share a task, each with its noun."""


class Pairing(NamedTuple):
    sign: str
    """A key of `SIGNS`."""
    shared: set[Hashable]
    """The values that both sides have."""


def choose_pairing(ours: Sequence[Mapping[str, Hashable]], theirs: Sequence[Mapping[str, Hashable]]) -> Pairing:
    """Pair by the task's tags where both sides have them, and else by the sign that tells most tasks apart."""

    def collect(runs: Iterable[Mapping[str, Hashable]], sign: str) -> set[Hashable]:
        return {run[sign] for run in runs} - {None}

    pairings = [Pairing(sign, collect(ours, sign) & collect(theirs, sign)) for sign in SIGNS]
    if collect(ours, "task") and collect(theirs, "task"):
        return pairings[0]
    return max(pairings, key=lambda pairing: len(pairing.shared))
