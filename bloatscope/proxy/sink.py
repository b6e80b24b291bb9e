"""The relay's end of recording: it writes each call to the spool, and keeps the recorder's process going."""

from __future__ import annotations

import logging
import multiprocessing
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Self

from bloatscope.proxy.capture import Capture
from bloatscope.proxy.reporting import report_to_terminal
from bloatscope.proxy.spool import Spool
from bloatscope.text.wording import format_count
from ingest.files import describe
from ingest.options import Options

_RESTART_SECONDS = 30
_NICENESS = 5
_log = logging.getLogger(__name__)


class CallSink:
    """A context manager. By the time it exits, each call that it was given is stored or has been reported."""

    def __init__(self, store_path: Path, options: Options) -> None:
        self._store_path = store_path
        self._spool = Spool.create(store_path, options)
        self._writer = ThreadPoolExecutor(1, "spool")
        self._calls = self._lost = 0
        self.is_complete = False
        """Whether no call was lost or is still waiting."""

    def __enter__(self) -> Self:
        self._start_recorder()
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.shutdown()
        if waiting := len(self._spool.list_waiting()):
            _log.warning(
                "Storing the last %s. Ctrl+C now leaves that to the background.", format_count(waiting, "call")
            )
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        self._stop_recorder()
        if self._recorder.exitcode:
            self._start_recorder()
            self._stop_recorder()
        unreadable, waiting = len(self._spool.list_unreadable()), self._spool.report_waiting()
        stored = self._calls - self._lost - unreadable - waiting
        _log.warning("Stored %s of %s in %s", f"{stored:,}", format_count(self._calls, "call"), self._store_path)
        if unreadable:
            _log.warning("Kept %s that could not be read in %s", format_count(unreadable, "call"), self._spool.folder)
        self._spool.close()
        self.is_complete = not (self._lost or waiting)

    def add(self, capture: Capture) -> None:
        self._calls += 1
        self._writer.submit(self._write, capture)

    def _write(self, capture: Capture) -> None:
        try:
            self._spool.add(capture.format_record())
        except Exception as error:
            self._lost += 1
            cause = error.strerror if isinstance(error, OSError) else describe(error)
            _log.warning("A call was relayed, but could be neither recorded nor kept: %s.", cause)
        if not self._recorder.is_alive() and time.monotonic() > self._started + _RESTART_SECONDS:
            _log.warning("The recorder stopped, and is started again. No call was lost.")
            self._start_recorder()

    def _start_recorder(self) -> None:
        context = multiprocessing.get_context("spawn")
        stop, self._running = context.Pipe(duplex=False)
        self._recorder = context.Process(target=_record, args=(self._store_path, self._spool.folder, stop))
        self._recorder.start()
        self._started = time.monotonic()
        stop.close()

    def _stop_recorder(self) -> None:
        self._running.close()
        self._recorder.join()


def _record(store_path: Path, folder: Path, stop: Connection) -> None:
    """Record until the pipe closes, which it also does if the relay is killed."""
    # A terminal or a service manager signals both processes, and this one has to outlast the other.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    report_to_terminal()
    from bloatscope.proxy.recorder import keep_recording

    keep_recording(store_path, folder, lambda seconds: bool(wait([stop], seconds)))
