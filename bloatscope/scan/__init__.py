"""Asks a model for what the rules cannot see in one run: subtler corrections, and instructions that conflict."""

from __future__ import annotations

from collections.abc import Callable

import msgspec

from bloatscope.analysis.facts.scanned import Claim, Scan
from bloatscope.analysis.pipeline import Analysis
from bloatscope.loading.storing import reanalyse
from bloatscope.providers.client import prompt_request
from bloatscope.providers.endpoints import Endpoint
from bloatscope.providers.sender import Sender
from bloatscope.scan.checking import verify_claims
from bloatscope.scan.excerpts import ScanPrompt, write_prompts
from bloatscope.store import Store, user
from bloatscope.text.wording import counted, money
from ingest.errors import Refusal

DEFAULT_CAP = 1.0
"""In US dollars."""
_REPLY_TOKENS = 4000
_USUAL_REPLY_TOKENS = 500
_LARGEST_PART = 30_000
_SMALLEST_PART = 1500
# Local servers often cut a longer input without a word.
_PART_FOR_UNKNOWN_WINDOW = 3000
_ID = "latest"


class Scanner:
    """Nothing is sent until `run`."""

    def __init__(self, analysis: Analysis, endpoint: Endpoint) -> None:
        self.analysis, self.endpoint = analysis, endpoint
        self._prices = analysis.ledger.prices
        window = self._prices.window(endpoint.model)
        budget = max(_SMALLEST_PART, min(_LARGEST_PART, window // 2)) if window else _PART_FOR_UNKNOWN_WINDOW
        self._reply_tokens = min(_REPLY_TOKENS, budget // 3)
        self.parts = list(write_prompts(analysis.ledger, budget))

    @property
    def cost(self) -> float | None:
        costs = [self._cost(part) for part in self.parts]
        return None if None in costs else sum(filter(None, costs))

    @property
    def forecast(self) -> str:
        priced = "price unknown" if self.cost is None else f"about {money(self.cost)}"
        tokens, requests = sum(part.tokens for part in self.parts), len(self.parts)
        return f"Sends about {counted(tokens, 'token')} of this run in {counted(requests, 'request')} ({priced})."

    def run(self, store: Store, cap: float = DEFAULT_CAP, progress: Callable[[float], object] | None = None) -> Scan:
        """Stores the result and analyses the run again. If no part could be read, an earlier scan is kept."""
        if not self.parts:
            raise Refusal("This run records too few messages to scan.")
        run, sender = self.analysis.run, Sender(self.endpoint, self._prices, cap)
        requests = (
            (part, prompt_request(self.endpoint, part.prompt, self._reply_tokens), self._cost(part))
            for part in self.parts
        )
        claims: list[Claim] = []
        problems: list[str] = []
        discarded = read = 0
        for part, answer in sender.each(requests):
            if result := verify_claims(answer.text, run.blocks, part.positions):
                claims += result.claims
                discarded, read = discarded + result.discarded, read + 1
            else:
                cause = "was cut short" if answer.cut_short else "was not the JSON that it was asked for"
                problems.append(answer.error or f"The model's answer {cause}. A larger model may do better.")
            if progress:
                progress(sender.finished / len(self.parts))
        problems = list(dict.fromkeys([*problems, *filter(None, [sender.stopped])]))
        if not read:
            raise Refusal(problems[0])
        if problems:
            problems.insert(0, f"Only {read} of {counted(len(self.parts), 'part')} of the run could be read.")
            claims += earlier.claims if (earlier := load_scan(store, run.id)) else ()
        order = {block.key: position for position, block in enumerate(run.blocks)}
        scan = Scan(
            model=self.endpoint.label,
            claims=tuple(sorted(dict.fromkeys(claims), key=lambda claim: order.get(claim.new.block, 0))),
            calls=len(run.calls),
            discarded=discarded,
            problems=tuple(problems),
            cost=sender.spent or None,
        )
        user.save(store, user.SCAN, _ID, msgspec.to_builtins(scan), run.id)
        reanalyse(store, [run.id])
        return scan

    def _cost(self, part: ScanPrompt) -> float | None:
        rates = self._prices.rates(self.endpoint.model, part.tokens)
        return None if rates is None else rates.input_cost(part.tokens, 0, 0) + _USUAL_REPLY_TOKENS * rates.output


def load_scan(store: Store, run_id: str) -> Scan | None:
    found = user.saved(store, user.SCAN, run_id=run_id)
    return msgspec.convert(found[0].body, Scan) if found else None


def remove_scan(store: Store, run_id: str) -> None:
    user.forget(store, user.SCAN, _ID, run_id)
    reanalyse(store, [run_id])


def describe_scan(scan: Scan, analysis: Analysis) -> str:
    """In a few sentences. `analysis` is the one made since the scan."""
    added = sum(fact.model_found for fact in analysis.facts)
    found = f"{counted(added, 'change')} that the rules did not" if added else "nothing beyond what the rules did"
    sentences = [f"{scan.model} found {found}."]
    if scan.discarded:
        sentences.append(f"Discarded {counted(scan.discarded, 'result')} that the trace's own words did not bear out.")
    if scan.cost:
        sentences.append(f"It cost {money(scan.cost)}.")
    if newer := max(0, len(analysis.run.calls) - scan.calls):
        sentences.append(f"The run has had {counted(newer, 'call')} since.")
    return " ".join(sentences)
