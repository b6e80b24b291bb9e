"""Moves calls from the spool into the store, in batches. It runs in a process of its own, to spare the relay."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from msgspec.structs import replace

from bloatscope.loading.refreshing import refresh_runs
from bloatscope.loading.storing import store_runs
from bloatscope.proxy.spool import Spool, write_privately
from bloatscope.store import Store
from bloatscope.text.wording import format_count
from ingest import limits, streams
from ingest.errors import Refusal
from ingest.files import MISSHAPEN, TraceFile, describe
from ingest.formats import request_log
from ingest.jsonio import dumps, loads
from ingest.model import Run
from ingest.reading import read_as

ORIGIN = "proxy"
_BATCH_BYTES = 64 * limits.MB
_SHORTEST_PAUSE = 0.5
_LONGEST_PAUSE = 30
_RETRY_SECONDS = 5
_PAUSE_PER_SECOND = 4
_log = logging.getLogger(__name__)


def keep_recording(store_path: Path, folder: Path, wait_for_stop: Callable[[float], bool]) -> None:
    """Store what arrives, and what earlier proxies left, until told to stop. Then store the rest."""
    store = Store(store_path)
    recorders = [Recorder(store, spool) for spool in (*Spool.claim_abandoned(store_path), Spool(folder))]
    if left := sum(len(recorder.spool.list_waiting()) for recorder in recorders[:-1]):
        _log.warning("Storing %s that an earlier proxy left.", format_count(left, "call"))
    pause, is_last = 0.0, False
    while not is_last:
        is_last = wait_for_stop(pause)
        start = time.monotonic()
        stored = [recorder.catch_up() for recorder in recorders]
        # A run that grew is written anew, so long runs get fewer and larger batches.
        pause = min(max(_PAUSE_PER_SECOND * (time.monotonic() - start), _SHORTEST_PAUSE), _LONGEST_PAUSE)
        pause = pause if all(stored) else max(pause, _RETRY_SECONDS)
    for recorder in recorders:
        recorder.finish()
    for recorder in recorders[:-1]:
        with closing(recorder.spool):
            recorder.spool.report_waiting()


class Recorder:
    def __init__(self, store: Store, spool: Spool) -> None:
        self.spool, self._store, self._options = spool, store, spool.read_options()
        self._masked: set[Path] = set()
        self._run_ids: set[str] = set()

    def catch_up(self) -> bool:
        """Store the calls that are waiting, and return whether the store took them."""
        try:
            for batch in _split_into_batches(self.spool.list_waiting()):
                self._store_batch(batch)
        except (Refusal, OSError) as error:
            _log.warning("Calls are kept in %s until they can be stored. %s", self.spool.folder, describe(error))
            for path in self.spool.list_waiting():
                self._mask(path)
            return False
        return True

    def finish(self) -> None:
        """Analyse the latest calls of long runs. If the store is busy, its next user does."""
        with suppress(Refusal):
            refresh_runs(self._store, self._run_ids)

    def _store_batch(self, paths: Sequence[Path]) -> None:
        cause = self._try_to_store(b"".join(path.read_bytes() for path in paths))
        if cause is None:
            for path in paths:
                path.unlink()
        elif len(paths) > 1:
            # One call that cannot be read must not hold up the others.
            self._store_batch(paths[: len(paths) // 2])
            self._store_batch(paths[len(paths) // 2 :])
        else:
            self._salvage(paths[0], cause)

    def _salvage(self, path: Path, cause: str) -> None:
        """Store a call without its reply, if that is what cannot be read. Otherwise keep it on disk."""
        with suppress(*MISSHAPEN):
            record = loads(path.read_bytes())
            error = record.get("error") or f"The reply could not be read: {cause}."
            if self._try_to_store(dumps(record | {"response": None, "error": error}).encode()) is None:
                _log.warning("A call was stored without its reply. %s", error)
                path.unlink()
                return
        self._mask(path)
        _log.warning("A call could not be recorded: %s. It is kept as %s", cause, self.spool.set_aside(path))

    def _try_to_store(self, log: bytes) -> str | None:
        """Return what is wrong with these calls, if anything is. A fault of the store is raised."""
        file = TraceFile.of(ORIGIN, log)
        try:
            runs = list(map(_name_run, read_as(request_log, file, self._options)))
            if cause := next((problem.cause for problem in file.problems if problem.refused), None):
                return cause
            self._run_ids.update(store_runs(self._store, runs, self._options, live=True))
        except (Refusal, OSError):
            raise
        except Exception as error:
            return f"its analysis failed ({type(error).__name__})"
        return None

    def _mask(self, path: Path) -> None:
        """Mask a call that is to stay on disk, as the store would have."""
        if self._options.masks and path not in self._masked:
            self._masked.add(path)
            with suppress(OSError, *MISSHAPEN):
                record = loads(path.read_bytes())
                if isinstance(record.get("response"), str):
                    # A secret may be spread over several events.
                    with suppress(Refusal, *MISSHAPEN):
                        record["response"] = streams.fold(streams.parse_events(record["response"]))
                write_privately(path, f"{dumps(self._options.build_redactor(record).json(record))}\n".encode())


def _split_into_batches(paths: Sequence[Path]) -> Iterator[Sequence[Path]]:
    start = size = 0
    for end, path in enumerate(paths, 1):
        size += path.stat().st_size
        if size >= _BATCH_BYTES or end == len(paths):
            yield paths[start:end]
            start, size = end, 0


def _name_run(run: Run) -> Run:
    """Name a run that no header names by its id, since a line of one batch says nothing."""
    return replace(run, name=f"{ORIGIN}-{run.id[:8]}") if run.inferred else run
