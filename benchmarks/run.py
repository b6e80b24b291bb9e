"""Measures speed and size against their targets, and prints a Markdown table. Exits 1 if a target is missed."""

from __future__ import annotations

import argparse
import platform
import sys
import tempfile
import time
import traceback
from contextlib import nullcontext
from pathlib import Path

import psutil

from benchmarks.scale import browsing, loading, shapes, sources
from benchmarks.scale.bench import Bench, Result
from bloatscope.loading.pools import count_cores

ROWS = {
    "load": loading.against_the_floor,
    "long": loading.longer_run,
    "again": loading.nothing_changed,
    "shapes": shapes.ten_times,
    "live": shapes.one_more_call,
    "scale": loading.more_runs,
    "analyse": loading.analysing_again,
    "pages": browsing.pages,
    "pick": browsing.picking,
    "busy": browsing.busy_store,
    "first": browsing.first_sight,
}
_TAU2 = Path(__file__).resolve().parents[2] / "shared" / "corpus" / "tau2-bench"


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.run", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}; default: all")
    parser.add_argument("--runs", type=int, default=1000, help="the base size, at least 100; default: 1000")
    parser.add_argument("--repeats", type=int, default=3, help="timings to take the median of; default: 3")
    parser.add_argument("--tau2", type=Path, default=_TAU2, help="a folder of tau2-bench results to make logs from")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the logs and stores here for the next time")
    arguments = parser.parse_args()
    if unknown := [row for row in arguments.rows if row not in ROWS]:
        parser.error(f"there is no row {unknown[0]!r}; choose from {', '.join(ROWS)}")
    if arguments.runs < 100 or arguments.repeats < 1:
        parser.error("--runs must be at least 100, and --repeats at least 1")
    if arguments.tau2 != _TAU2 and not arguments.tau2.is_dir():
        parser.error(f"{arguments.tau2} is not a folder")
    return arguments


def _line(result: Result) -> str:
    value = f"{result.value:.2f}×" if result.unit == "×" else f"{result.value:,.0f} {result.unit}"
    target = f"{result.most:,g}{'×' if result.unit == '×' else ' ' + result.unit}"
    return f"| {result.what} | {value} | {target}{' **missed**' if result.missed else ''} | {result.basis} |"


def _run_row(row: str, bench: Bench) -> bool:
    """Prints its results as they come, and tells whether all met their targets. If it fails, the others still run."""
    start, met = time.monotonic(), True
    try:
        for result in ROWS[row](bench):
            print(_line(result), flush=True)
            met &= not result.missed
    except Exception:
        traceback.print_exc()
        print(f"| `{row}` | **failed** | | |", flush=True)
        met = False
    print(f"`{row}` took {time.monotonic() - start:.0f} s.", file=sys.stderr)
    return met


def main() -> None:
    arguments = _arguments()
    real = arguments.tau2.is_dir()
    runs = sources.tau2_runs(arguments.tau2) if real else sources.demo_runs()
    print(
        f"Logs made from {len(runs)} {'tau2-bench' if real else 'invented demo'} runs. "
        f"{count_cores()} cores ({platform.machine()}), {psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}, load average {psutil.getloadavg()[0]:.1f}.\n"
    )
    print("| What | Measured | At most | From |\n|---|---|---|---|", flush=True)
    missed = False
    with nullcontext(arguments.keep) if arguments.keep else tempfile.TemporaryDirectory() as folder:
        Path(folder).mkdir(parents=True, exist_ok=True)
        bench = Bench(Path(folder).resolve(), runs, arguments.repeats, arguments.runs)
        for row in (row for row in ROWS if row in (arguments.rows or ROWS)):
            missed |= not _run_row(row, bench)
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
