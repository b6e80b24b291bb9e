"""Refits the token estimator's constants to providers' own counts, and measures it on calls that it has not seen.

    python benchmarks/fit_tokens.py CALLS... [--runs TRACE...] [--write]

CALLS are JSON Lines of {"request", "model", "input_tokens", "api", "run_id", "countable"}, where `run_id` is
"project:recording". Traces add how much the input grew from one call to the next, which needs no system prompt
or tools in the log, and brings the long tool results that recorded tests lack.
"""

from __future__ import annotations

import argparse
import json
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, product
from pathlib import Path

import numpy as np
from scipy.optimize import lsq_linear

from bloatscope.tokens.block_lifetimes import BlockLifetimes
from bloatscope.tokens.families import CONSTANTS, DEFAULT, FAMILIES, Family, find_family
from bloatscope.tokens.terms import (
    SHAPES,
    Quantities,
    classify_block,
    find_place,
    measure_block,
    measure_request,
    read_setup,
)
from ingest.exchanges import read_exchange
from ingest.files import TraceFile
from ingest.model import Block, Kind, Run
from ingest.reading import read_runs

Constants = dict[str, float]
# Each node of a family's path starts from its parent's constants, changed by what is known of its template.
START: Constants = {"text": 1, "request": 3, "message": 4, "system message": 4, "call": 7, "result": 6, "call name": 2}
KNOWN: dict[str, Constants] = {
    "openai": {"tools": 12, "schemas without instructions": 4, "output schema": 1},
    # Its template always opens with a system message of its own.
    "openai/gpt-5/oss": {"request": 64},
    "claude": {"preamble": 1, "call": 22, "result": 22, "argument": 14, "system message": 0, "output schema": 125},
    "claude/4.7": {"text": 1.4},
    "gemini": {
        "request": 0,
        "message": 0,
        "system message": 0,
        "call": 0,
        "result": 0,
        "digit": 0.3,
        "digit pair": 0.3,
    },
    "gemini/2.5": {"message": 1, "system message": 1, "call": 5, "result": 5, "argument": 2, "tool": 14}
    | {"property": 2, "keyword": 4, "description": 4, "title": 4, "listed value": 3, "object": 2},
    DEFAULT.name: {"tools": 12, "tool": 6},
}
# How far, as one standard deviation, a node's constant may move from there.
FREEDOM = dict.fromkeys(SHAPES, 0.1) | {"text": 0.1, "preamble": 0.01, "call name": 0.5, "tools": 100}
FREEDOM |= {"thinking": 30, "adaptive thinking": 20, "output schema": 20, "request": 10, "chosen name": 1}
FREEDOM |= {"schema name": 1, "response schema text": 1, "parallel name": 1, "parallel group": 10}
FREEDOM |= {"schema reference": 20, "property": 1, "keyword": 1, "description": 1, "title": 1, "listed value": 1}
USUAL_FREEDOM = 3
# Other constants stay at zero or above, which keeps a fit from trading one against another.
MAY_SAVE = {*SHAPES, "tool", "parallel call", "parallel name", "call after text", "forced tool"}
FOLDS = 5
MOST_STEPS_A_FILE = 60


@dataclass(frozen=True)
class Sample:
    family: Family
    parts: list[Quantities]
    tokens: int
    api: str
    project: str
    recording: str

    def miss(self, constants: Constants) -> float:
        """The error as a share of what is allowed: 5 tokens, or 2% with a public tokenizer and 5% without."""
        weighed = (sum(constants.get(term, 0) * n for term, n in part.items()) for part in self.parts)
        return (sum(max(0, round(tokens)) for tokens in weighed) - self.tokens) / self.allowed

    @cached_property
    def total(self) -> Quantities:
        return sum(self.parts, Quantities())

    @property
    def allowed(self) -> float:
        return max(5, self.tokens * (0.02 if self.family.exact else 0.05))


def recorded_calls(path: Path) -> Iterator[Sample]:
    for record in TraceFile.at(path).records():
        line = record.value
        if line.get("countable", True):
            exchange = read_exchange(line["request"], model=line["model"])
            family = find_family(exchange.call.model, exchange.call.dialect)
            parts = _measured(exchange.blocks, family)
            parts += measure_request(read_setup(exchange.call, Counter(map(classify_block, exchange.blocks))), family)
            project = line["run_id"].partition(":")[0]
            yield Sample(family, parts, line["input_tokens"], line["api"], project, line["run_id"])


def steps(run: Run, source: str) -> Iterator[Sample]:
    lifetimes = BlockLifetimes(run)
    for number, call in enumerate(run.calls, 1):
        step = lifetimes.step(number)
        before = run.call(step.previous) if step.previous else None
        added = [run.blocks[position] for position in step.entered]
        if before and before.usage.input and call.usage.input and not step.left and all(map(_countable, added)):
            family = find_family(call.model, call.dialect)
            parts = _measured(added, family)
            api = f"growth, {family.name.partition('/')[0]}"
            yield Sample(family, parts, call.usage.input - before.usage.input, api, source, run.id)


def _measured(blocks: Sequence[Block], family: Family) -> list[Quantities]:
    return [measure_block(block, family, find_place(blocks, index)) for index, block in enumerate(blocks)]


def _countable(block: Block) -> bool:
    return not block.media and block.kind not in (Kind.REASONING, Kind.OTHER)


def fit(samples: list[Sample]) -> dict[str, Constants]:
    fitted = {DEFAULT.name: _start(DEFAULT.name)}
    for root in dict.fromkeys(_path(family.name)[0] for family in FAMILIES):
        families = [family for family in FAMILIES if _path(family.name)[0] == root]
        fitted |= _fit_relatives(families, [sample for sample in samples if sample.family in families])
    return fitted


def _path(name: str) -> list[str]:
    return list(accumulate(name.split("/"), "{}/{}".format))


def _start(name: str) -> Constants:
    return START | {term: value for node in _path(name) for term, value in KNOWN.get(node, {}).items()}


def _freedom(node: str, term: str, *, exact: bool) -> float:
    freedom = FREEDOM.get(term, USUAL_FREEDOM)
    if term in (*SHAPES, "text"):
        # Close relatives share a tokenizer, though not always their framing.
        return freedom * (1e-4 if exact else 0.1 if node.count("/") > 1 else 1)
    return freedom


def _fit_relatives(families: list[Family], samples: list[Sample]) -> dict[str, Constants]:
    """Robust regression, in which a family with few calls stays near the constants of its relatives."""
    nodes = sorted({node for family in families for node in _path(family.name)})
    terms = sorted({term for s in samples for term in s.total} | {term for node in nodes for term in _start(node)})
    column = {key: index for index, key in enumerate(product(nodes, terms))}
    start = np.array([_start(node).get(term, 0) for node, term in column])
    ties = np.eye(len(column))
    for (node, term), index in column.items():
        if parent := node.rpartition("/")[0]:
            ties[index, column[parent, term]] = -1
        ties[index] /= _freedom(node, term, exact=families[0].exact)
    amounts = np.zeros((len(samples), len(column)))
    for row, sample in zip(amounts, samples, strict=True):
        row[[column[sample.family.name, term] for term in sample.total]] = list(sample.total.values())
    unexplained = np.array([sample.tokens for sample in samples]) - amounts @ start
    # A prompt that a test suite sends fifty times is hardly more evidence than one.
    alike = Counter((s.family, s.project, s.tokens // 4) for s in samples)
    share = np.array([alike[s.family, s.project, s.tokens // 4] ** -0.5 for s in samples])
    noise = np.array([sample.allowed / 3 for sample in samples])
    lowest = np.array([-np.inf if term in MAY_SAVE else 0 for _, term in column]) - start
    moves = np.zeros(len(column))
    for patience in (100, 30, 10, 5, 3, 2, 2, 2):
        weighted = amounts.T * (share / noise**2 / (1 + ((amounts @ moves - unexplained) / noise / patience) ** 2))
        root = np.linalg.cholesky(weighted @ amounts + ties.T @ ties)
        moves = lsq_linear(root.T, np.linalg.solve(root, weighted @ unexplained), (lowest, np.inf), method="bvls").x
    values = np.round(start + moves, 3).tolist()
    return {f.name: {t: values[column[f.name, t]] for t in terms if values[column[f.name, t]]} for f in families}


def held_out(samples: list[Sample], group: Callable[[Sample], object]) -> list[float]:
    """Each sample's miss under constants fitted without its group."""
    fits = {key: fit([s for s in samples if group(s) != key]) for key in set(map(group, samples))}
    return [sample.miss(fits[group(sample)][sample.family.name]) for sample in samples]


def report(samples: list[Sample], columns: dict[str, list[float]]) -> None:
    print(f"{'Share within tolerance':24}{'calls':>6}" + "".join(f"{name:>20}" for name in columns))
    for api in sorted({sample.api for sample in samples}):
        rows = [index for index, sample in enumerate(samples) if sample.api == api]
        shares = (np.mean([abs(misses[row]) <= 1 for row in rows]) for misses in columns.values())
        print(f"{api:24}{len(rows):6}" + "".join(f"{share:20.1%}" for share in shares))


def gather(calls: Iterable[Path], traces: Iterable[Path]) -> list[Sample]:
    samples = [sample for path in calls for sample in recorded_calls(path)]
    for path in traces:
        grown = [sample for run in read_runs(TraceFile.at(path)) for sample in steps(run, path.parent.name)]
        samples += [s for s in grown[:: len(grown) // MOST_STEPS_A_FILE + 1] if s.family is not DEFAULT]
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("calls", nargs="+", type=Path)
    parser.add_argument("--runs", nargs="*", type=Path, default=[])
    parser.add_argument("--write", action="store_true", help=f"replace {CONSTANTS.name}")
    arguments = parser.parse_args()
    samples = gather(arguments.calls, arguments.runs)
    fitted = fit(samples)
    if arguments.write:
        CONSTANTS.write_text(json.dumps(fitted, indent=1) + "\n")
    columns = {
        "fitted": [sample.miss(fitted[sample.family.name]) for sample in samples],
        "unseen recordings": held_out(samples, lambda sample: zlib.crc32(sample.recording.encode()) % FOLDS),
        "unseen project": held_out(samples, lambda sample: sample.project),
    }
    report(samples, columns)


if __name__ == "__main__":
    main()
