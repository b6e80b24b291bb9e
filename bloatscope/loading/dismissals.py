"""Dismissing a wrong highlight, and bringing it back."""

from __future__ import annotations

import msgspec

from bloatscope.analysis.facts.model import Fact
from bloatscope.loading.storing import reanalyse
from bloatscope.store import Store, user


class Dismissed(msgspec.Struct, frozen=True):
    id: str
    key: str
    old: str
    new: str


def dismiss(store: Store, run_id: str, fact: Fact) -> None:
    """The run is analysed again without the fact, so findings, waste and trims all leave it out."""
    user.save(store, user.DISMISSAL, fact.id, {"key": fact.key, "old": fact.old, "new": fact.new}, run_id)
    reanalyse(store, [run_id])


def restore(store: Store, run_id: str, fact_id: str) -> None:
    user.forget(store, user.DISMISSAL, fact_id, run_id)
    reanalyse(store, [run_id])


def dismissed(store: Store, run_id: str) -> list[Dismissed]:
    """The newest first."""
    return [Dismissed(item.id, **item.body) for item in user.saved(store, user.DISMISSAL, run_id=run_id)]
