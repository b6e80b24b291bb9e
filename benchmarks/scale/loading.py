"""The rows about `bloatscope load`."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.scale.bench import MB, Bench, Cost, Result, floor, load, middle, time_command
from bloatscope.store import Store

_MOST_MB = 2000


def against_the_floor(bench: Bench) -> Iterator[Result]:
    for kind, name in (("calls", "request log"), ("otlp", "OTLP")):
        log = bench.log(kind, bench.runs)
        least = middle([floor(log) for _ in range(bench.repeats)])
        what = f"load of {bench.runs:,} runs, {name}, against the floor"
        yield _ratio(f"Quick {what}", bench.first_load(log), least, 4)
        yield _ratio(f"Whole {what}", bench.first_load(log, repeats=1, quick=False), least, 20)
        store = bench.store(log)
        (held,) = store.rows("SELECT count(*) AS runs, sum(calls) AS calls FROM runs")
        basis = f"{held['runs']:,} runs, {held['calls']:,} calls, from {log.stat().st_size / MB:.0f} MB"
        yield Result(f"Store size, {name}", store.path.stat().st_size / MB, "MB", 30 * bench.runs / 1000, basis)


def more_runs(bench: Bench) -> Iterator[Result]:
    logs = _list_large_logs(bench)
    few, many = (bench.first_load(log, repeats=1) for log in logs)
    yield _ratio(f"Quick load of {100 * bench.runs:,} runs against {10 * bench.runs:,}", many, few, 12)
    store = Store(logs[-1].with_suffix(".duckdb"))
    (held,) = store.rows("SELECT count(*) AS runs, sum(calls) AS calls FROM runs")
    basis = (
        f"{held['runs']:,} runs and {held['calls']:,} calls, into a store of {store.path.stat().st_size / MB:.0f} MB"
    )
    yield Result("Its memory, all processes together", many.memory / MB, "MB", _MOST_MB, basis)


def analysing_again(bench: Bench) -> Iterator[Result]:
    """A changed threshold has most runs written anew. That is done to a copy, so that the row can be repeated."""
    costs, copy = [], bench.folder / "analysed-again.duckdb"
    for log in _list_large_logs(bench):
        load(log)
        shutil.copy(log.with_suffix(".duckdb"), copy)
        costs.append(time_command("analyse", "--quick", "--set", "spent_after_calls=2", "--db", copy))
        copy.unlink()
    yield _ratio(f"Analysing {100 * bench.runs:,} runs again against {10 * bench.runs:,}", costs[1], costs[0], 12)
    yield Result("Its memory, all processes together", costs[1].memory / MB, "MB", _MOST_MB)


def _list_large_logs(bench: Bench) -> list[Path]:
    return [bench.log("rotated", times * bench.runs) for times in (10, 100)]


def longer_run(bench: Bench) -> Iterator[Result]:
    long, short = (bench.first_load(bench.log("long", calls)) for calls in (2000, 200))
    yield _ratio("Quick load of one run of 2,000 calls against 200", long, short, 12)


def nothing_changed(bench: Bench) -> Iterator[Result]:
    """Start-up is what it takes to load a folder of one unchanged file."""
    folders = [bench.log("folder", runs) for runs in (bench.runs, 1)]
    first, _ = (bench.first_load(folder, repeats=1) for folder in folders)
    again, start_up = (middle([load(folder) for _ in range(bench.repeats)]) for folder in folders)
    share = max(0, again.seconds - start_up.seconds) / (first.seconds - start_up.seconds)
    basis = f"{again.seconds:.2f} s against {first.seconds:.2f} s, both less {start_up.seconds:.2f} s of start-up"
    yield Result(f"Loading {bench.runs:,} unchanged files again, against the first time", share, "×", 0.1, basis)


def _ratio(what: str, cost: Cost, base: Cost, most: float) -> Result:
    basis = (
        f"{cost.seconds:.2f} s against {base.seconds:.2f} s (CPU {cost.cpu_seconds:.1f} s, {base.cpu_seconds:.1f} s)"
    )
    return Result(what, cost.seconds / base.seconds, "×", most, basis)
