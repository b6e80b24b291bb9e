"""Asks a model for what the rules cannot see in one run: subtler corrections, and instructions that conflict."""

from __future__ import annotations

from functools import partial

import msgspec

from bloatscope.analysis.facts.scanned import Scan
from bloatscope.analysis.pipeline import Analysis
from bloatscope.loading.refreshing import refresh_runs
from bloatscope.providers.answers import Answer
from bloatscope.providers.endpoints import Endpoint
from bloatscope.providers.sender import ModelRequest, Sender
from bloatscope.providers.wire import build_prompt
from bloatscope.scan.checking import VerifiedClaims, verify_claims
from bloatscope.scan.excerpts import ScanPrompt, write_prompts
from bloatscope.store import Store, user
from bloatscope.text.wording import format_count, format_money
from ingest.errors import Refusal
from ingest.model import Usage

SCAN_CAP = 1.0
"""Is the usual spending cap, in US dollars."""
_REPLY_TOKENS = 4000
_USUAL_REPLY_TOKENS = 500
_LARGEST_PART = 30_000
_SMALLEST_PART = 1500
# Local servers often cut a longer input without a word.
_PART_FOR_UNKNOWN_WINDOW = 3000
_ID = "latest"


class Scanner:
    """Plans the scan of one run. Nothing is sent until `run`."""

    def __init__(self, analysis: Analysis, endpoint: Endpoint) -> None:
        self.analysis, self.endpoint = analysis, endpoint
        window = analysis.ledger.prices.window(endpoint.model)
        budget = max(_SMALLEST_PART, min(_LARGEST_PART, window // 2)) if window else _PART_FOR_UNKNOWN_WINDOW
        self._reply_tokens = min(_REPLY_TOKENS, budget // 3)
        self.parts = list(write_prompts(analysis.ledger, budget))
        self.expected = [Usage(input=part.tokens, output=_USUAL_REPLY_TOKENS) for part in self.parts]

    def run(self, store: Store, sender: Sender) -> Scan:
        """Store the result and analyse the run again. If no part could be read, an earlier scan is kept."""
        if not self.parts:
            raise Refusal("This run records too few messages to scan.")
        run, spent = self.analysis.run, sender.receipt.dollars or 0
        results: list[VerifiedClaims] = []
        problems: list[str] = []

        def receive(part: ScanPrompt, answer: Answer) -> None:
            if not answer.truncation and (result := verify_claims(answer.text, run.blocks, part.positions)):
                results.append(result)
                return
            cause = "was cut short" if answer.cut_short else "was not the JSON that it was asked for"
            problems.append(
                answer.error or answer.truncation or f"The model's answer {cause}. A larger model may do better."
            )

        sender.send(
            ModelRequest(build_prompt(self.endpoint, part.prompt, self._reply_tokens), usage, partial(receive, part))
            for part, usage in zip(self.parts, self.expected, strict=True)
        )
        claims = [claim for result in results for claim in result.claims]
        if len(results) < len(self.parts):
            problems = list(dict.fromkeys([*problems, *filter(None, [sender.stopped])]))
            if not results:
                raise Refusal(problems[0])
            problems.insert(
                0, f"Only {len(results)} of {format_count(len(self.parts), 'part')} of the run could be read."
            )
            claims += earlier.claims if (earlier := load_scan(store, run.id)) else ()
        order = {block.key: position for position, block in enumerate(run.blocks)}
        scan = Scan(
            model=self.endpoint.label,
            claims=tuple(sorted(dict.fromkeys(claims), key=lambda claim: order.get(claim.new.block, 0))),
            calls=len(run.calls),
            discarded=sum(result.discarded for result in results),
            problems=tuple(problems),
            cost=(sender.receipt.dollars or 0) - spent or None,
        )
        user.save(store, user.SCAN, _ID, msgspec.to_builtins(scan), run.id)
        refresh_runs(store, [run.id])
        return scan


def load_scan(store: Store, run_id: str) -> Scan | None:
    found = user.list_saved(store, user.SCAN, run_id=run_id)
    return msgspec.convert(found[0].body, Scan) if found else None


def remove_scan(store: Store, run_id: str) -> None:
    user.forget(store, user.SCAN, _ID, run_id)
    refresh_runs(store, [run_id])


def describe_scan(scan: Scan, analysis: Analysis) -> str:
    """Say what a scan found. `analysis` is the one made since the scan."""
    added = sum(fact.model_found for fact in analysis.facts)
    found = f"{format_count(added, 'change')} that the rules did not" if added else "nothing beyond what the rules did"
    sentences = [f"{scan.model} found {found}."]
    if scan.discarded:
        sentences.append(
            f"Discarded {format_count(scan.discarded, 'result')} that the trace's own words did not bear out."
        )
    if scan.cost:
        sentences.append(f"It cost {format_money(scan.cost)}.")
    if newer := max(0, len(analysis.run.calls) - scan.calls):
        sentences.append(f"The run has had {format_count(newer, 'call')} since.")
    return " ".join(sentences)
