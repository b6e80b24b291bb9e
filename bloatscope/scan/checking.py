"""Keeps only those of a model's results whose quotes stand in the trace, letter for letter."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from bloatscope.analysis.facts.scanned import Claim, Quote
from bloatscope.text.wording import shorten
from ingest.jsonio import Json, make_printable, parse_embedded
from ingest.model import Block

_LONGEST_KEY = 60


class VerifiedClaims(NamedTuple):
    claims: list[Claim]
    discarded: int


def verify_claims(answer: str, blocks: Sequence[Block], positions: Sequence[int]) -> VerifiedClaims | None:
    """Return None if the answer is not the list that was asked for. The model was shown `positions`."""
    answer = answer.rpartition("</think>")[2]
    value = parse_embedded(answer[answer.find("{") : answer.rfind("}") + 1])
    results = value.get("found") if isinstance(value, dict) else None
    if not isinstance(results, list):
        return None
    claims = [claim for result in results if (claim := _verify_claim(result, blocks, positions))]
    return VerifiedClaims(claims, len(results) - len(claims))


def _verify_claim(result: Json, blocks: Sequence[Block], positions: Sequence[int]) -> Claim | None:
    if not isinstance(result, dict):
        return None
    conflict = result.get("kind") == "conflict"
    old, new = (_locate(result.get(side), blocks, positions) for side in ("old", "new"))
    if old is None or new is None or old[1].text.casefold() == new[1].text.casefold():
        return None
    if conflict:
        old, new = sorted((old, new), key=lambda side: (side[0], side[1].start))
    # Within one message, an old value is only being quoted by its own correction.
    if not (old[0] < new[0] or (conflict and old[1].start + len(old[1].text) <= new[1].start)):
        return None
    about = result.get("about") if isinstance(result.get("about"), str) else ""
    key = shorten(make_printable(about or ""), _LONGEST_KEY) or ("instruction" if conflict else "value")
    return Claim(key, old[1], new[1], conflict)


def _locate(side: Json, blocks: Sequence[Block], positions: Sequence[int]) -> tuple[int, Quote] | None:
    quote = side.get("quote") if isinstance(side, dict) else None
    if not isinstance(quote, str) or not (quote := quote.strip()):
        return None
    holding = {at: starts for at in positions if (starts := _find_starts(quote, blocks[at].text))}
    # Models miscount messages more often than they misquote them.
    position = next((at for at in holding if at == side.get("message") or len(holding) == 1), None)
    if position is None or len(holding[position]) > 1:
        return None
    start, value = holding[position][0], str(side.get("value") or "").strip()
    if value and len(within := _find_starts(value, quote)) == 1:
        start, quote = start + within[0], value
    return position, Quote(blocks[position].key, start, quote)


def _find_starts(quote: str, text: str) -> list[int]:
    """Find a quote as whole words, so that "5" is not found in "150"."""
    if quote not in text:
        return []
    opening, closing = (guard * edge.isalnum() for guard, edge in ((r"(?<!\w)", quote[0]), (r"(?!\w)", quote[-1])))
    return [match.start() for match in re.finditer(opening + re.escape(quote) + closing, text)]
