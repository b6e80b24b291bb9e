"""Lets the user correct a run's facts: dismiss a wrong one, bring it back, or mark one that was missed."""

from __future__ import annotations

import msgspec

from bloatscope.analysis.facts.model import Fact
from bloatscope.analysis.facts.scanned import claim_missed_fact
from bloatscope.analysis.pipeline import Dismissal
from bloatscope.loading.refreshing import refresh_runs
from bloatscope.store import Store, reads, user
from ingest.jsonio import digest


def dismiss(store: Store, run_id: str, fact: Fact) -> None:
    """Analyses the run again without the fact, so findings, waste and trims all leave it out."""
    user.save(store, user.DISMISSAL, fact.id, {"key": fact.key, "old": fact.old, "new": fact.new}, run_id)
    refresh_runs(store, [run_id])


def restore(store: Store, run_id: str, fact_id: str) -> None:
    user.forget(store, user.DISMISSAL, fact_id, run_id)
    refresh_runs(store, [run_id])


def list_dismissals(store: Store, run_id: str) -> list[Dismissal]:
    """Lists the newest first."""
    return [Dismissal(item.id, **item.body) for item in user.list_saved(store, user.DISMISSAL, run_id=run_id)]


def mark_missed_fact(store: Store, run_id: str, old: str, new: str, key: str = "") -> None:
    """Adds a fact that the detectors missed. Refuses values that the run does not bear out."""
    claim = claim_missed_fact(reads.read_analysis(store, run_id).ledger, old, new, key)
    user.save(store, user.MARKED_FACT, digest(old, new)[:16], msgspec.to_builtins(claim), run_id)
    refresh_runs(store, [run_id])
