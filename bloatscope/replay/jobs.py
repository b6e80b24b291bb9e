"""Runs a trial in the background, so that a page can be left, reloaded or used to cancel it."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass

from bloatscope.replay.trials import ReplayRunner
from ingest.errors import Refusal


@dataclass(frozen=True)
class Job:
    bench: ReplayRunner
    requests: int
    """The most that it will send."""


RUNNING: dict[str, Job] = {}
"""By trial id."""


def start(bench: ReplayRunner, work: Callable[[], None], requests: int) -> None:
    def run() -> None:
        try:
            work()
        except Refusal as refusal:
            bench.sender.stopped = str(refusal)
            bench.save()
        finally:
            del RUNNING[bench.trial.id]

    bench.save()
    RUNNING[bench.trial.id] = Job(bench, requests)
    threading.Thread(target=run, daemon=True).start()
