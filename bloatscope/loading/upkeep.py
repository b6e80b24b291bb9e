"""Keeps a running app's store up to date in the background: after an upgrade, new settings or a quick load."""

from __future__ import annotations

import logging
import threading
from collections import deque
from typing import Self

from bloatscope.loading.refreshing import reanalyse
from bloatscope.store import Store, states
from ingest.scratch import sweep_scratch

_POLL_SECONDS = 1
_RETRY_SECONDS = 10
_RUNS_AT_ONCE = 25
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
        with self._store.postponing_rewrite():
            while not self._closing.is_set() and (due := states.list_due(self._store, language=True)):
                reanalyse(self._store, set(_opened.copy()) & set(due) or due[:_RUNS_AT_ONCE])

    def _keep_working(self) -> None:
        sweep_scratch()
        seen, pause = None, 0
        while not self._closing.wait(pause):
            pause = _POLL_SECONDS
            try:
                # Looking at the file first spares the store's lock while nothing happens.
                if self._store.path.exists() and (written := self._store.path.stat().st_mtime_ns) != seen:
                    self.catch_up()
                    seen = written
            except Exception as error:
                _log.warning("Stored runs will be brought up to date as soon as possible. %s", error)
                pause = _RETRY_SECONDS
