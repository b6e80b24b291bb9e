"""Prints a seeded random sample of each kind of finding, with its evidence, so that a reader can judge it.

    python benchmarks/audit_findings.py STORE [--seed N] [--size N] [--serious] [KIND...]

Load the traces into STORE first. The same store and seed always give the same sample.
"""

from __future__ import annotations

import argparse
import random
from pathlib import Path

from bloatscope.analysis.findings import KINDS
from bloatscope.analysis.findings.model import Finding, Harm
from bloatscope.analysis.pipeline import Analysis
from bloatscope.store import Store
from bloatscope.store.adhoc import run_query
from bloatscope.store.reads import read_analysis
from bloatscope.text.terms import extract_terms
from bloatscope.text.wording import shorten
from ingest.model import Kind, Role


def sample(store: Store, kind: str, seed: int, size: int, *, serious: bool) -> tuple[int, list[tuple[str, int]]]:
    """Return how many there are, and the run and place of those drawn."""
    _, rows = run_query(store, "SELECT run_id, place, kind, harm FROM stored_findings ORDER BY run_id, place")
    harms = (Harm.RISK, Harm.INCIDENT) if serious else tuple(Harm)
    found = [(run_id, place) for run_id, place, its_kind, harm in rows if its_kind == kind and harm in harms]
    return len(found), random.Random(f"{seed} {kind}").sample(found, min(size, len(found)))


def show(analysis: Analysis, finding: Finding, width: int) -> None:
    run, ledger = analysis.run, analysis.ledger
    print(f"{run.format} {run.id[:8]}, calls {finding.call}-{finding.last_call} of {len(run.calls)}: {finding.subject}")
    print(f"  {finding.harm}, in a run whose outcome is {run.outcome or 'unknown'}: {finding.detail}")
    for mark in dict.fromkeys([*finding.evidence[:2], *finding.evidence[-1:]]):
        block = run.blocks[mark.position]
        text = block.text
        if mark.end is not None:
            before, after = text[max(0, mark.start - width // 3) : mark.start], text[mark.end : mark.end + width // 3]
            text = f"{before}«{shorten(text[mark.start : mark.end], width // 3)}»{after}"
        print(f"  [{mark.position} {block.role} {block.kind}] {shorten(text, width)}")
    if finding.kind == "unused-tool":
        called = {block.name or "" for block in run.blocks if block.kind is Kind.TOOL_CALL}
        print(f"  called: {', '.join(sorted(called))}")
    elif finding.kind in ("oversized-result", "spent-result", "unused-retrieval"):
        # Whether a block went unused can only be judged against what the agent wrote while it was sent:
        # the first replies, and those that have the most in common with it.
        position = finding.evidence[0].position
        replies = {
            number: " ".join(block.text for block in run.output(run.call(number)) if block.role is Role.ASSISTANT)
            for number in ledger.lifetimes.calls_sending(position, finding.call)
        }
        held = extract_terms(run.blocks[position].text)
        closest = sorted(replies, key=lambda number: -len(held & extract_terms(replies[number])))[:3]
        for number in sorted({*list(replies)[:3], *closest}):
            shared = shorten(" ".join(sorted(held & extract_terms(replies[number]), key=len, reverse=True)), width // 3)
            print(f"    reply {number}: {shorten(replies[number], width // 2)}\n      shares: {shared}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Sample findings for an audit.")
    parser.add_argument("store", type=Path)
    parser.add_argument("kinds", nargs="*", metavar="KIND")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--size", type=int, default=15)
    parser.add_argument("--width", type=int, default=400, help="characters shown of each piece of evidence")
    parser.add_argument("--serious", action="store_true", help="only incidents and risks")
    options = parser.parse_intermixed_args()
    store = Store(options.store)
    for kind in options.kinds or KINDS:
        total, drawn = sample(store, kind, options.seed, options.size, serious=options.serious)
        print(f"\n== {kind}: {len(drawn)} of {total}")
        for index, (run_id, place) in enumerate(drawn, 1):
            analysis = read_analysis(store, run_id)
            print(f"{index}. ", end="")
            show(analysis, analysis.findings[place], options.width)


if __name__ == "__main__":
    main()
