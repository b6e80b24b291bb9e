"""Runs a trial in the background, so that a page can be left, reloaded or used to cancel it."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass

from bloatscope.replay.trials import ReplayRunner
from ingest.errors import Refusal


@dataclass(frozen=True)
class Job:
    runner: ReplayRunner
    requests: int
    """The most that it will send."""


RUNNING: dict[str, Job] = {}
"""By trial id."""


def start(runner: ReplayRunner, work: Callable[[], None], requests: int) -> None:
    def run() -> None:
        try:
            work()
        except Refusal as refusal:
            runner.sender.stopped = str(refusal)
            runner.save()
        finally:
            del RUNNING[runner.trial.id]

    runner.save()
    RUNNING[runner.trial.id] = Job(runner, requests)
    threading.Thread(target=run, daemon=True).start()
