"""The rows about `bloatscope load`."""

from __future__ import annotations

from collections.abc import Iterator

from benchmarks.scale.bench import MB, Bench, Cost, Result, floor, load, middle


def against_the_floor(bench: Bench) -> Iterator[Result]:
    for kind, name in (("calls", "request log"), ("otlp", "OTLP")):
        log = bench.log(kind, bench.runs)
        least = middle([floor(log) for _ in range(bench.repeats)])
        what = f"load of {bench.runs:,} runs, {name}, against the floor"
        yield _ratio(f"Quick {what}", bench.first_load(log), least, 6)
        yield _ratio(f"Whole {what}", bench.first_load(log, repeats=1, quick=False), least, 20)
        store = bench.store(log)
        (held,) = store.rows("SELECT count(*) AS runs, sum(calls) AS calls FROM runs")
        basis = f"{held['runs']:,} runs, {held['calls']:,} calls, from {log.stat().st_size / MB:.0f} MB"
        yield Result(f"Store size, {name}", store.path.stat().st_size / MB, "MB", 30 * bench.runs / 1000, basis)


def more_runs(bench: Bench) -> Iterator[Result]:
    few = bench.first_load(bench.log("calls", bench.runs))
    many = bench.first_load(log := bench.log("calls", 10 * bench.runs), repeats=1)
    yield _ratio(f"Quick load of {10 * bench.runs:,} runs against {bench.runs:,}", many, few, 12)
    basis = f"{log.stat().st_size / MB:,.0f} MB into a store of {log.with_suffix('.duckdb').stat().st_size / MB:.0f} MB"
    yield Result("Its memory, all processes together", many.memory / MB, "MB", 1500, basis)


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
