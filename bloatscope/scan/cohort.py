"""Scans many runs under one cap."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from bloatscope.providers.sender import Sender
from bloatscope.scan import Scanner, load_scan
from bloatscope.store import Store, reads
from bloatscope.text.wording import format_count
from ingest.errors import Refusal
from ingest.model import Usage

_FAILING_RUNS = 3


class CohortScanner:
    """A run that was scanned whole, and has not grown, is skipped. So the same scan goes on where it stopped."""

    def __init__(self, store: Store, run_ids: Iterable[str], sender: Sender) -> None:
        self.store, self.run_ids, self.sender = store, sorted(run_ids), sender
        self.scanned: list[str] = []
        self.problems: list[str] = []
        self.skipped = self.with_changes = 0

    def forecast(self) -> list[Usage]:
        return [usage for scanner in self._plan() for usage in scanner.expected]

    def run(self) -> None:
        failing = 0
        for scanner in self._plan():
            try:
                scan = scanner.run(self.store, self.sender)
            except Refusal as refusal:
                self.problems.append(str(refusal))
                failing += 1
            else:
                self.scanned.append(scanner.analysis.run.id)
                self.problems += scan.problems[1:]
                self.with_changes, failing = self.with_changes + bool(scan.claims), 0
            if failing == _FAILING_RUNS:
                self.sender.stopped = self.sender.stopped or f"Stopped after {_FAILING_RUNS} runs in a row failed."
            if self.sender.stopped:
                return

    def describe(self) -> str:
        skipped = f" {self.skipped:,} needed no scan." if self.skipped else ""
        return (
            f"Scanned {len(self.scanned):,} of {format_count(len(self.run_ids), 'run')}, and the "
            "model found a change or a "
            f"conflict in {self.with_changes:,}.{skipped}"
        )

    def list_problems(self) -> list[str]:
        problems = list(dict.fromkeys(filter(None, [*self.problems, self.sender.stopped])))
        return problems and [*problems, "Scan again to go on with the rest."]

    def _plan(self) -> Iterator[Scanner]:
        self.skipped = 0
        for run_id in self.run_ids:
            analysis, earlier = reads.read_analysis(self.store, run_id), load_scan(self.store, run_id)
            is_done = earlier and not earlier.problems and earlier.calls == len(analysis.run.calls)
            if not is_done and (scanner := Scanner(analysis, self.sender.endpoint)).parts:
                yield scanner
            else:
                self.skipped += 1
