"""The one job runner. Long work runs in the background, so a page can be left, or used to cancel it."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from bloatscope.providers.sender import Sender
from ingest.errors import Refusal

RUNNING: dict[str, Job] = {}
"""Holds this process's jobs, by id."""


@dataclass(frozen=True)
class Job:
    id: str
    sender: Sender
    requests: int
    """Is how many it expects to send, retries aside."""
    run_id: str | None = None
    """Names the run that it is about, if it is about one."""
    ended: threading.Event = field(default_factory=threading.Event)

    @property
    def share_done(self) -> float:
        return min(1.0, (self.sender.answered + self.sender.failed) / max(1, self.requests))

    def describe_progress(self) -> str:
        sender = self.sender
        failed = f", {sender.failed:,} failed" if sender.failed else ""
        most = max(self.requests, sender.answered + sender.failed)
        counts = f"{sender.answered:,} of up to {most:,} answered{failed}"
        return f"Asking {sender.endpoint.label}: {counts}. Sent so far: {sender.receipt}."

    def start(self, work: Callable[[], object], finish: Callable[[], object] = lambda: None) -> Job:
        """Run `work` and then `finish`, however it ends. The sender's `stopped` says why, if it ended early."""

        def end() -> None:
            try:
                finish()
            finally:
                RUNNING.pop(self.id, None)
                self.ended.set()

        RUNNING[self.id] = self
        run_in_background(work, end, partial(setattr, self.sender, "stopped"))
        return self


def run_in_background(work: Callable[[], object], finish: Callable[[], object], fail: Callable[[str], object]) -> None:
    """Run `work` in a thread and then `finish`, however it ends. `fail` is told why, if it ends early."""

    def run() -> None:
        try:
            work()
        except Refusal as refusal:
            fail(str(refusal))
        except Exception:
            fail("Stopped by a fault in Bloatscope. The terminal has the details.")
            raise
        finally:
            finish()

    threading.Thread(target=run, daemon=True).start()
