"""What the rows of one benchmark run share: workloads, stores and timed loads, each made once."""

from __future__ import annotations

import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, repeat
from multiprocessing import get_context
from pathlib import Path
from threading import Event, Thread
from time import perf_counter

import psutil

from benchmarks.scale import workload
from benchmarks.scale.sources import SourceRun
from bloatscope.store import Store

MB = 10**6
_SAMPLE_SECONDS = 0.2


@dataclass(frozen=True)
class Result:
    what: str
    value: float
    unit: str
    most: float
    """The target."""
    basis: str = ""

    @property
    def missed(self) -> bool:
        return self.value > self.most


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    cpu_seconds: float
    memory: int = 0
    """The highest sum of resident bytes over all its processes. Pages that they share count in each."""


@dataclass
class Bench:
    folder: Path
    sources: list[SourceRun]
    repeats: int
    runs: int
    """The base size. Other sizes go with it."""
    _loads: dict[tuple[Path, bool], Cost] = field(default_factory=dict)

    def log(self, kind: str, size: int) -> Path:
        """`calls`, `otlp`, `folder` and `rotated` are sized in runs, and `long` in calls."""
        path = self.folder / f"{kind}-{size}"
        if path.exists():
            return path
        draft = path.with_suffix(".draft")
        if kind == "folder":
            draft.mkdir(exist_ok=True)
            for number, calls in enumerate(workload.request_logs(self.sources, range(size))):
                workload.write(draft / f"{number}.jsonl", calls)
        elif kind == "rotated":
            draft.mkdir(exist_ok=True)
            parts = [range(start, start + self.runs) for start in range(0, size, self.runs)]
            paths = [draft / f"{part.start:07}.jsonl.zst" for part in parts]
            with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
                list(pool.map(workload.write_packed, paths, repeat(self.sources), parts))
        elif kind == "calls":
            workload.write(draft, chain.from_iterable(workload.request_logs(self.sources, range(size))))
        elif kind == "otlp":
            workload.write(draft, workload.otlp_batches(self.sources, size))
        else:
            workload.write(draft, [workload.long_run(self.sources, size)])
        return draft.rename(path)

    def first_load(self, log: Path, repeats: int | None = None, *, quick: bool = True) -> Cost:
        """Returns the median of several loads into an empty store."""
        if (log, quick) not in self._loads:
            costs = []
            for _ in range(repeats or self.repeats):
                log.with_suffix(".duckdb").unlink(missing_ok=True)
                costs.append(load(log, quick=quick))
            self._loads[log, quick] = middle(costs)
        return self._loads[log, quick]

    def store(self, log: Path) -> Store:
        load(log, quick=False)
        return Store(log.with_suffix(".duckdb"))


def middle(costs: list[Cost]) -> Cost:
    return sorted(costs)[len(costs) // 2]


def floor(log: Path) -> Cost:
    printed = subprocess.check_output([sys.executable, "-m", "benchmarks.scale.floor", log])
    seconds, cpu_seconds = map(float, printed.split())
    return Cost(seconds, cpu_seconds)


def load(log: Path, *, quick: bool = True) -> Cost:
    """Times the whole `bloatscope load` process, into the store beside the log."""
    return time_command("load", log, "--db", log.with_suffix(".duckdb"), *["--quick"] * quick)


def time_command(*words: str | Path) -> Cost:
    command = [sys.executable, "-m", "bloatscope", *map(str, words)]
    sizes, ended = [0], Event()

    def sample(process: psutil.Process) -> None:
        while not ended.wait(_SAMPLE_SECONDS):
            with suppress(psutil.Error):
                sizes.append(sum(one.memory_info().rss for one in (process, *process.children(recursive=True))))

    before, start = os.times(), perf_counter()
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        Thread(target=sample, args=(process,), daemon=True).start()
        _, said = process.communicate()
    seconds, after = perf_counter() - start, os.times()
    ended.set()
    if process.returncode:
        raise RuntimeError(f"`bloatscope {words[0]}` failed: {said}")
    cpu_seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return Cost(seconds, cpu_seconds, max(sizes))
