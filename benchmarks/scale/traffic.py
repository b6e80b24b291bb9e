"""What else goes on in a store while its pages are timed. Each keeps going for as long as it is entered."""

from __future__ import annotations

import json
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Event

import psutil

from benchmarks.scale import workload
from benchmarks.scale.bench import Bench
from bloatscope.store import Store

_SECONDS_A_LIVE_RUN = 0.5
# The numbers of the new runs, which no stored run has.
_LOADED, _SENT = range(1_000_000, 1_004_000), range(1_010_000, 1_020_000)


@contextmanager
def keep_loading(bench: Bench, store: Store) -> Iterator[None]:
    """Runs a whole `bloatscope load` of new runs. It fails if the load ends too soon to count."""
    if not (log := bench.folder / "more.jsonl.zst").exists():
        workload.write_packed(draft := log.with_suffix(".draft"), bench.sources, _LOADED)
        draft.rename(log)
    written = store.path.stat().st_mtime_ns
    command = [sys.executable, "-m", "bloatscope", "load", str(log), "--db", str(store.path)]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as load:
        try:
            while store.path.stat().st_mtime_ns == written and load.poll() is None:
                time.sleep(0.1)
            yield
            if load.poll() is not None:
                raise RuntimeError("The load ended before the pages had been timed. Give fewer --repeats.")
        finally:
            with suppress(psutil.NoSuchProcess):
                for process in [load, *load.children(recursive=True)]:
                    process.terminate()


@contextmanager
def keep_sending(bench: Bench, url: str) -> Iterator[None]:
    """Sends the app two new runs a second over OTLP."""
    ended, opener = Event(), urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def send() -> None:
        for number, calls in zip(_SENT, workload.request_logs(bench.sources, _SENT), strict=True):
            batch = workload.wrap_spans([workload.make_span(call, number, index) for index, call in enumerate(calls)])
            headers = {"Content-Type": "application/json"}
            opener.open(urllib.request.Request(f"{url}/v1/traces", json.dumps(batch).encode(), headers)).close()
            if ended.wait(_SECONDS_A_LIVE_RUN):
                return

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send)
        try:
            yield
        finally:
            ended.set()
        sending.result()
