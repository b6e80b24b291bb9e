"""What a reply needed sits in the middle of a long input."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate

from bloatscope.evidence.references import Use
from bloatscope.evidence.terms import is_value
from bloatscope.facts.model import Mark
from bloatscope.findings.model import Finding, Harm, KindInfo
from bloatscope.findings.scene import Scene
from bloatscope.ledger import Ledger
from bloatscope.sources import Source
from bloatscope.wording import listed, quoted
from ingest.model import Span

KIND = "buried-evidence"
INFO = KindInfo(
    title="Buried evidence",
    harm=Harm.RISK,
    one="What the reply needed is in the middle of a long input: {subject}",
    many="{count} things that replies needed are in the middle of a long input",
    advice="Models use the two ends of a long input best. Send less, or put what matters next to the question.",
    trim="top-passages",
)
_EDGE = 0.15
# The text after it, as a share of what counts as a long input.
_COVER = 0.3
_FEWEST_WORDS = 5


def detect(scene: Scene) -> Iterator[Finding]:
    ledger, long_input = scene.ledger, scene.thresholds.long_input_tokens
    running: list[int] = []
    reported: set[int] = set()
    for number, call in enumerate(ledger.run.calls, 1):
        size = ledger.count(number).estimated
        if size < long_input:
            continue
        running = running or list(accumulate(ledger.tokens, initial=0))
        for use in scene.references.drawn_on(number):
            position = use.source.position
            if position in reported or not _needed(use):
                continue
            before = _tokens_before(call.spans, running, position) + ledger.tokens[position] * _middle(
                ledger, use.source
            )
            after = size - before - ledger.tokens[position] * scene.share(use.source) / 2
            # What the log does not show, such as a system prompt, comes first.
            unseen = ledger.count(number).by_source[Source.UNRECORDED]
            depth = (unseen + before) / (unseen + size)
            if _EDGE <= depth <= 1 - _EDGE and after >= max(_COVER * long_input, _EDGE * size):
                reported.add(position)
                taken = listed([quoted(term) for term in _as_written(scene, use)])
                yield Finding(
                    kind=KIND,
                    subject=scene.name(position),
                    call=number,
                    last_call=number,
                    detail=f"Call {number} takes {taken} from {scene.name(position)}. It lies {depth:.0%} of the way "
                    f"through {ledger.count(number).input:,} tokens, and nothing nearer the end repeats that.",
                    evidence=(use.source, Mark(use.reply)),
                )


def _needed(use: Use) -> bool:
    """One shared figure or a few shared words can be chance."""
    values = [term for term in use.only_here if is_value(term)]
    return len(values) >= 2 or any(len(value) >= 5 for value in values) or len(use.only_here) >= _FEWEST_WORDS


def _as_written(scene: Scene, use: Use) -> list[str]:
    """Terms are in lower case and lack their endings."""
    taken = sorted(use.only_here, key=lambda term: (not is_value(term), -len(term)))
    reply = scene.ledger.run.blocks[use.reply].text
    found = (re.search(rf"[\w-]{{0,20}}{re.escape(term)}[\w-]{{0,20}}", reply, re.IGNORECASE) for term in taken[:3])
    return list(dict.fromkeys(match[0] if match else term for match, term in zip(found, taken, strict=False)))


def _middle(ledger: Ledger, mark: Mark) -> float:
    return (mark.start + mark.end) / 2 / len(ledger.run.blocks[mark.position].text) if mark.end else 0.5


def _tokens_before(spans: Sequence[Span], running: Sequence[int], position: int) -> int:
    tokens = 0
    for start, end in spans:
        if start <= position < end:
            return tokens + running[position] - running[start]
        tokens += running[end] - running[start]
    return tokens
