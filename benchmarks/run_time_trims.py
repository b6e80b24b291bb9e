"""Scores run-time trims on real runs: python benchmarks/run_time_trims.py [POLICY...] [--headroom PYTHON] [--guards]

The scorer and the runs are read in place from ../shared. `auto` was developed on the even-numbered runs, and the
odd-numbered ones are held out. `--headroom` names the Python of a virtual environment that has headroom-ai and
tiktoken, and scores its `compress` in the same way, offline. `--guards` also counts the calls at which Replay warns.
"""

from __future__ import annotations

import argparse
import importlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

Request = dict[str, Any]
_SCORER = Path(__file__).resolve().parents[2] / "shared" / "bench"
_HALVES = {"development": 0, "held out": 1}
_HEADROOM = "headroom"
_OFFLINE = {"HEADROOM_OFFLINE": "1", "HEADROOM_TELEMETRY": "off", "HEADROOM_BEACON": "off", "DO_NOT_TRACK": "1"}


def load_trimmer(policy: str) -> Callable[[Request], Request]:
    if policy != _HEADROOM:
        from bloatscope.trims.runtime import trim

        return partial(trim, policy=policy)
    compress = importlib.import_module(_HEADROOM).compress
    return lambda request: request | {"messages": compress(request["messages"], model=request["model"]).messages}


def score(scorer: Any, runs: list[Request], trimmer: Callable[[Request], Request]) -> str:
    """Add the CPU time to the scorer's line, since its own clock also counts other work on the machine."""
    seconds = []

    def trim_timed(request: Request) -> Request:
        start = time.process_time()
        trimmed = trimmer(request)
        seconds.append(time.process_time() - start)
        return trimmed

    line = scorer.summary(scorer.score(iter(runs), trim_timed))
    return f"{line}, CPU {statistics.median(seconds) * 1e3:.1f} ms"


def count_guards(runs: list[Request], policy: str) -> str:
    from bloatscope.analysis.pipeline import analyse
    from bloatscope.replay.plan import Plan, Recipe
    from bloatscope.trims.context import CallContext
    from ingest.files import TraceFile
    from ingest.jsonio import dumps
    from ingest.reading import read_runs

    calls, guarded, kinds = 0, 0, Counter[str]()
    for transcript in runs:
        (run,) = read_runs(TraceFile.of("run.json", dumps(transcript).encode()))
        analysis = analyse(run)
        for number in range(1, len(run.calls) + 1):
            guards = Plan(CallContext(analysis, number), Recipe((policy,))).guards
            calls, guarded = calls + 1, guarded + bool(guards)
            kinds.update({guard.kind for guard in guards})
    return f"guards warn at {guarded / calls:.1%} of {calls} calls {dict(kinds)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", nargs="*", default=["auto"])
    parser.add_argument("--headroom", metavar="PYTHON")
    parser.add_argument("--guards", action="store_true")
    options = parser.parse_args()
    if not _SCORER.exists():
        sys.exit("This needs third-party data that is not part of the project: ../shared")
    sys.path.insert(0, str(_SCORER))
    scorer = importlib.import_module("trims")
    for name, read in scorer.SETS.items():
        runs = list(read())
        for policy in options.policies:
            for half, first in _HALVES.items():
                label = f"{policy}, {name}, {half}:"
                print(label, score(scorer, runs[first::2], load_trimmer(policy)), flush=True)
                if options.guards:
                    print(label, count_guards(runs[first::2], policy), flush=True)
    if options.headroom:
        # It gets no keys, and a home of its own for what it writes.
        with tempfile.TemporaryDirectory() as home:
            environment = {"PATH": os.defpath, "HOME": home, **_OFFLINE}
            subprocess.run([options.headroom, __file__, _HEADROOM], env=environment, check=True)


if __name__ == "__main__":
    main()
