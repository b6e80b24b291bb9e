"""What a reply needed sits in the middle of a long input."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate

from bloatscope.evidence.terms import is_value, terms
from bloatscope.evidence.trail import Use
from bloatscope.facts.model import Mark
from bloatscope.findings.model import Finding, Harm, KindInfo
from bloatscope.findings.scene import Scene
from bloatscope.ledger import Ledger
from bloatscope.sources import Source
from bloatscope.wording import counted, listed, quoted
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
_PLACEHOLDER = re.compile(r"\D*123(?:4(?:56?)?)?\D*")
_EDGE = 0.15
# The text after it, as a share of what counts as a long input.
_COVER = 0.3
_QUOTED = 3
_FEWEST_WORDS = 8
_SHARE_OF_REPLY = 0.25


def detect(scene: Scene) -> Iterator[Finding]:
    ledger = scene.ledger
    running = list(accumulate(ledger.tokens, initial=0))
    reported: set[int] = set()
    for number, count in enumerate(ledger.counts, 1):
        buried: list[tuple[Use, Mark, float]] = []
        for use in scene.references.drawn_on(number) if count.estimated >= scene.thresholds.long_input_tokens else ():
            if use.source.position not in reported and _needed(scene, use):
                mark = _place(ledger, use.source, _taken(use)[0])
                if depth := _depth(scene, number, mark, running):
                    reported.add(mark.position)
                    buried.append((use, mark, depth))
        if buried:
            (use, mark, depth), *others = buried
            also = f" The same holds for {counted(len(others), 'other source')} of that reply." * bool(others)
            yield Finding(
                kind=KIND,
                subject=scene.name(mark.position),
                call=number,
                last_call=number,
                detail=f"Call {number} takes {_as_written(ledger, use)} from {scene.name(mark.position)}, {depth:.0%} "
                f"of the way through {count.input:,} tokens. Nothing nearer the end repeats it.{also}",
                evidence=(mark, Mark(use.reply), *(other for _, other, _ in others)),
            )


def _depth(scene: Scene, number: int, mark: Mark, running: Sequence[int]) -> float | None:
    """How far through the call's input the mark stands; None near either end."""
    ledger, position, count = scene.ledger, mark.position, scene.ledger.count(number)
    within = ledger.tokens[position] * mark.start / len(ledger.run.blocks[position].text)
    before = _tokens_before(ledger.run.call(number).spans, running, position) + within
    # What the log does not show, such as a system prompt, comes first.
    unseen = count.by_source[Source.UNRECORDED]
    depth = (unseen + before) / (unseen + count.estimated)
    # A result that has just arrived is the end of the input, unless it is long by itself.
    newest = ledger.sources[position] is Source.TOOL_RESULT and ledger.carry.first_sent(position) == number
    covered = count.estimated - before >= (1 if newest else _COVER) * scene.thresholds.long_input_tokens
    return depth if covered and _EDGE <= depth <= 1 - _EDGE else None


def _taken(use: Use) -> list[str]:
    return sorted(use.only_here, key=lambda term: (-sum(map(str.isdigit, term)), -len(term)))[:_QUOTED]


def _needed(scene: Scene, use: Use) -> bool:
    """A model can think of a word or a name in code by itself, but not of an id, an amount or a whole passage."""
    figures = [term for term in use.only_here if is_value(term) and sum(map(str.isdigit, term)) >= 3]
    figures = [figure for figure in figures if not _PLACEHOLDER.fullmatch(figure)]
    if len(figures) >= 2 or any(len(figure) >= 5 for figure in figures):
        return True
    if scene.ledger.sources[use.source.position] is Source.TOOL_RESULT or not use.only_here:
        return False
    return len(use.only_here) >= min(_FEWEST_WORDS, _SHARE_OF_REPLY * len(scene.references.terms(use.reply)))


def _as_written(ledger: Ledger, use: Use) -> str:
    """Terms are in lower case and lack their endings."""
    words = re.findall(r"\w(?:[\w-]|[.,](?=\d))*", ledger.run.blocks[use.reply].text)
    spelt = (next((word for word in words if term in terms(word)), term) for term in _taken(use))
    return listed([quoted(word, 40) for word in dict.fromkeys(spelt)])


def _place(ledger: Ledger, source: Mark, term: str) -> Mark:
    """The term's last place in its source; all of the source where it is spelt otherwise."""
    text = ledger.run.blocks[source.position].text
    found = list(
        re.compile(rf"{re.escape(term)}\w*", re.IGNORECASE).finditer(text, source.start, source.end or len(text))
    )
    return Mark(source.position, *found[-1].span()) if found else source


def _tokens_before(spans: Sequence[Span], running: Sequence[int], position: int) -> int:
    tokens = 0
    for start, end in spans:
        if start <= position < end:
            return tokens + running[position] - running[start]
        tokens += running[end] - running[start]
    return tokens
