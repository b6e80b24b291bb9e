"""Keeps a running app's store up to date: after an upgrade, new settings, a quick load or live calls."""

from __future__ import annotations

import logging
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from typing import Self

from bloatscope.loading.pools import NICEST, start_pool
from bloatscope.loading.refreshing import RUNS_FOR_A_WORKER, analyse_batches, split_runs
from bloatscope.store import Store, states
from ingest.scratch import sweep_scratch

_POLL_SECONDS = 1
_RETRY_SECONDS = 10
_CALLS_AT_ONCE = 400
_log = logging.getLogger(__name__)
_opened: deque[str] = deque(maxlen=8)


def hurry_run(run_id: str) -> None:
    """Puts a run that somebody is looking at before the others."""
    _opened.append(run_id)


class Upkeep:
    """As a context manager, it works in a thread of its own."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_working, name="upkeep", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join(_RETRY_SECONDS)

    def catch_up(self) -> None:
        while not self._closing.is_set() and (due := self._take_opened() or self._list_due()):
            # This can go on for an hour beside the pages, and nobody waits for it.
            with closing(start_pool(len(due) // RUNS_FOR_A_WORKER, niceness=NICEST)) as pool:
                deque(analyse_batches(self._store, self._choose_batches(due), pool), maxlen=0)

    def _choose_batches(self, due: list[str]) -> Iterator[list[str]]:
        for batch in split_runs(states.count_calls(self._store, due), _CALLS_AT_ONCE):
            if self._closing.is_set():
                return
            if opened := self._take_opened():
                yield opened
            # A command or a page may have got to them meanwhile.
            yield states.list_due(self._store, language=True, among_runs=batch)

    def _list_due(self) -> list[str]:
        return states.list_due(self._store, language=True, growing=False)

    def _take_opened(self) -> list[str]:
        opened = {_opened.popleft() for _ in range(len(_opened))}
        return states.list_due(self._store, language=True, among_runs=opened) if opened else []

    def _keep_working(self) -> None:
        sweep_scratch()
        seen, pause = None, 0
        while not self._closing.wait(pause):
            pause = _POLL_SECONDS
            try:
                # Looking at the file first spares the store's lock while nothing happens.
                if self._store.path.exists() and (written := self._store.path.stat().st_mtime_ns) != seen:
                    self.catch_up()
                    # A growing run becomes due by going quiet, which leaves the file as it is.
                    seen = None if states.count_due(self._store, growing=True) else written
            except Exception as error:
                _log.warning("Stored runs will be brought up to date as soon as possible. %s", error)
                pause = _RETRY_SECONDS
