"""Measures how well block sizes agree with providers' counts in recorded runs.

    python benchmarks/block_sizes.py TRACE...

A step is a call that only added blocks to the one before it. Sizes are fitted to each step's growth, so the steps
show how often that succeeds. Replies are the independent test: the sizes of a reply's text and tool calls are
compared with the output tokens that the provider reported for it, in a copy of the run that has them hidden.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from msgspec.structs import replace

from bloatscope.tokens.families import find_family
from bloatscope.tokens.ledger import Ledger
from ingest.model import Kind, Run
from ingest.reading import list_files_under, read_runs

SMALLEST_REPLY = 100
Errors = tuple[float, float]
"""The relative error of the estimates from text alone, and that of the sizes."""


def compare(ledger: Ledger, positions: Sequence[int], truth: int) -> Errors:
    estimated, sized = (sum(sizes[at] for at in positions) for sizes in (ledger.estimates, ledger.tokens))
    return abs(estimated / truth - 1), abs(sized / truth - 1)


def measure(run: Run) -> Iterator[tuple[str, Errors]]:
    hidden = tuple(replace(call, usage=replace(call.usage, output=None)) for call in run.calls)
    ledger, held_out = Ledger(run), Ledger(replace(run, calls=hidden))
    for number, call in enumerate(run.calls, 1):
        change, family = ledger.lifetimes.step(number), find_family(call.model, call.dialect).name.partition("/")[0]
        before = run.call(change.previous) if change.previous else None
        if not (before and before.usage.input and call.usage.input) or change.left or before.model != call.model:
            continue
        if (growth := call.usage.input - before.usage.input) > 0:
            yield f"steps, {family}", compare(ledger, change.entered, growth)
        reply = [at for at in range(*before.reply) if run.blocks[at].kind in (Kind.TEXT, Kind.TOOL_CALL)]
        written = (before.usage.output or 0) - (before.usage.reasoning or 0)
        is_known = before.usage.reasoning is not None or len(reply) == len(range(*before.reply))
        if is_known and written >= SMALLEST_REPLY and set(reply) <= set(change.entered):
            yield f"replies, {family}", compare(held_out, reply, written)


def main(paths: list[Path]) -> None:
    found: dict[str, list[Errors]] = defaultdict(list)
    for file, named in list_files_under(paths):
        for run in read_runs(file, named=named):
            for name, errors in measure(run):
                found[name].append(errors)
    print(f"{'':20}{'count':>8}{'within 5%: estimate':>22}{'size':>8}{'median error: estimate':>25}{'size':>8}")
    for name, rows in sorted(found.items()):
        columns = list(zip(*rows, strict=True))
        close = [sum(error <= 0.05 for error in column) / len(rows) for column in columns]
        middle = [median(column) for column in columns]
        print(f"{name:20}{len(rows):8}{close[0]:22.1%}{close[1]:8.1%}{middle[0]:25.1%}{middle[1]:8.1%}")


if __name__ == "__main__":
    main([Path(word) for word in sys.argv[1:]])
