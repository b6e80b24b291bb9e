"""Keeps each batch on disk before it is acknowledged, and turns what has arrived into runs in the background.

Spans come in any order, and a late one can change how earlier ones are read: it may name their session, or
wrap one of them. So a run is read again from all of its records whenever one is added.
"""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Self

import msgspec

from bloatscope.loading.storing import store_runs
from bloatscope.store import Store, live, masking
from ingest import limits
from ingest.errors import Refusal
from ingest.files import MISSHAPEN, describe
from ingest.formats.telemetry import envelope, otlp, steps
from ingest.formats.telemetry.spans import LogRecord, Span
from ingest.formats.telemetry.steps import Step
from ingest.formats.telemetry.traces import Traces
from ingest.jsonio import JsonObject, dumps, is_too_deep, loads, make_printable
from ingest.model import Run
from ingest.options import Options

ORIGIN = "live"
KEPT_FOR = timedelta(hours=24)
"""How long after a run's last record the raw ones are kept. The run itself stays."""
_GATHER_SECONDS = 0.3
_REST_PER_SECOND = 2
_RETRY_SECONDS = 5
_TIDY_SECONDS = 3600
_TRACES_AT_ONCE = 200
_REMEMBERED_STEPS = 20_000
_log = logging.getLogger(__name__)


class Unavailable(Exception):
    """The store cannot be written now, so the sender should try again."""


class Inbox:
    """As a context manager, it reads in a thread of its own."""

    def __init__(self, store: Store, options: Options) -> None:
        self._store, self._options = store, options
        self._steps: dict[int, Step] = {}
        self._arrived, self._closing = threading.Event(), threading.Event()
        self._reader = threading.Thread(target=self._keep_reading, name="live", daemon=True)

    def __enter__(self) -> Self:
        self._reader.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._arrived.set()
        self._reader.join(_RETRY_SECONDS)

    def accept(self, export: JsonObject) -> list[str]:
        """Stores the records of an export request. Returns, for each one that was rejected, the cause."""
        rejected: list[str] = []

        @contextmanager
        def guard() -> Iterator[None]:
            try:
                yield
            except (Refusal, *MISSHAPEN) as error:
                rejected.append(describe(error))

        rows = []
        for record in envelope.read_records(export, guard):
            with guard():
                rows.append(self._row(record))
        if rejected and not rows:
            raise Refusal(rejected[0])
        try:
            live.add(self._store, rows)
        except Refusal as refusal:
            raise Unavailable(str(refusal)) from refusal
        self._arrived.set()
        return rejected

    def _row(self, record: Span | LogRecord) -> live.LiveRecord:
        # What is acknowledged must be readable later.
        Traces(otlp.NAME).add(record)
        value = _to_json(record)
        if is_too_deep([value]):
            raise Refusal(limits.TOO_DEEP)
        if self._options.masks:
            redactor = self._options.build_redactor(value)
            value |= {
                key: redactor.json(value[key]) for key in value.keys() - {"type", "trace", "id", "parent", "span"}
            }
        return live.LiveRecord(make_printable(record.trace), make_printable(record.id), dumps(value))

    def _keep_reading(self) -> None:
        while not self._closing.is_set():
            self._arrived.clear()
            pause, start = _TIDY_SECONDS, time.monotonic()
            try:
                self.catch_up()
            except Exception as error:
                _log.warning("Live traces are kept, and will be read as soon as possible. %s", error)
                pause = _RETRY_SECONDS
            # A long run or a large store takes longer to write to, so it gets fewer and larger batches.
            gather = min(max(_GATHER_SECONDS, _REST_PER_SECOND * (time.monotonic() - start)), _RETRY_SECONDS)
            if self._arrived.wait(pause):
                self._closing.wait(gather)

    def catch_up(self) -> None:
        """Reads all that is waiting, also what an earlier server acknowledged and did not get to."""
        while not self._closing.is_set():
            waiting, newest = live.list_waiting(self._store, _TRACES_AT_ONCE)
            if not waiting:
                break
            self._read_or_skip(waiting, newest)
        live.forget_quiet(self._store, KEPT_FOR)

    def _read_or_skip(self, trace_ids: list[str], newest: int) -> None:
        try:
            self._read(trace_ids, newest)
        except Refusal:
            raise
        except Exception:
            # One trace that cannot be analysed must not hold up those behind it.
            if len(trace_ids) == 1:
                _log.exception("The live trace %r could not be read.", trace_ids[0])
                live.mark_read(self._store, dict.fromkeys(trace_ids), newest)
            for trace_id in trace_ids if len(trace_ids) > 1 else ():
                self._read_or_skip([trace_id], newest)

    def _read(self, trace_ids: list[str], newest: int) -> None:
        runs, run_ids = self._runs(trace_ids)
        if others := set(live.list_traces(self._store, set(run_ids.values()))) - set(trace_ids):
            runs, run_ids = self._runs([*others, *trace_ids])
        runs = [msgspec.structs.replace(self._options.apply(run), origin=ORIGIN) for run in runs]
        store_runs(self._store, runs, self._options, live=True)
        with self._store.writing() as connection:
            live.mark_read(self._store, run_ids, newest)
            # A run may have been masked since the server started, and its new spans must follow.
            own = self._options.seal().masks
            masks = {run: m for run, m in masking.read_masks(self._store, set(run_ids.values())).items() if m != own}
            if masking.mask_documents(connection, masks, {}):
                self._store.order_rewrite()

    def _runs(self, trace_ids: Collection[str]) -> tuple[list[Run], dict[str, str]]:
        traces = Traces(otlp.NAME)
        for number, body in live.read_records(self._store, trace_ids, known=self._steps):
            record = self._steps[number] if body is None else msgspec.convert(loads(body), Span | LogRecord)
            if isinstance(record, Span):
                record = self._steps[number] = steps.read(record)
            traces.add(record)
        for number in list(self._steps)[:-_REMEMBERED_STEPS]:
            del self._steps[number]
        return list(traces.runs()), traces.run_ids


def _to_json(record: Span | LogRecord) -> JsonObject:
    """Turns a record into JSON. Unlike msgspec's own conversion, this keeps NaN."""
    value = {"type": type(record).__name__, **msgspec.structs.asdict(record)}
    if isinstance(record, Span):
        return value | {"events": [msgspec.structs.asdict(event) for event in record.events]}
    return value | {"event": msgspec.structs.asdict(record.event)}
