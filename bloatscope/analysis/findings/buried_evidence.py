"""What a reply needed sits in the middle of a long input."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from msgspec import Struct

from bloatscope.analysis.evidence.provenance import Use
from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo
from bloatscope.text.marks import Mark
from bloatscope.text.terms import extract_terms, is_value
from bloatscope.text.wording import format_count, format_list, quote_text
from bloatscope.tokens.ledger import Ledger
from bloatscope.tokens.sources import Source
from ingest.model import Kind, Role, Span

KIND = "buried-evidence"
INFO = KindInfo(
    title="Buried evidence",
    harm=Harm.RISK,
    one="The reply passes over evidence in the middle of a long input: {subject}",
    many="{count} replies pass over evidence in the middle of a long input",
    advice="Models use the two ends of a long input best. Send less, or put what matters next to the question.",
    trim="top-passages",
    by_harm={
        Harm.NOTE: (
            "The reply found what it needed in the middle of a long input: {subject}",
            "{count} replies found what they needed in the middle of a long input",
        )
    },
)
_PLACEHOLDER = re.compile(r"\D*123(?:4(?:56?)?)?\D*")
_YEAR = re.compile(r"(?:19|20)\d\d")
_LONGEST_QUESTION = 2000
_EDGE = 0.15
# The text after it, as a share of what counts as a long input.
_COVER = 0.3
_QUOTED = 3
_FEWEST_WORDS = 8
_SHARE_OF_REPLY = 0.25


class _Need(Struct, frozen=True):
    mark: Mark
    by: int
    """The position of the reply or the question that shows the need."""
    terms: list[str]


def detect(context: RunContext) -> Iterator[Finding]:
    ledger = context.ledger
    long_calls = [
        n for n, count in enumerate(ledger.counts, 1) if count.estimated >= context.thresholds.long_input_tokens
    ]
    if not long_calls:
        return
    running, holders = list(accumulate(ledger.tokens, initial=0)), _index_figures(context)
    reported: set[int] = set()
    for number in long_calls:
        buried: list[tuple[_Need, float]] = []
        for need in (*_find_reply_needs(context, number, reported), *_find_question_needs(context, number, holders)):
            if need.mark.position not in reported and (depth := _measure_depth(context, number, need.mark, running)):
                reported.add(need.mark.position)
                buried.append((need, depth))
        if buried:
            yield _report(context, number, buried)


def _report(context: RunContext, number: int, buried: list[tuple[_Need, float]]) -> Finding:
    # A reply that quotes the evidence has found it, so only what the user asked about and it passed over is a risk.
    found = {use.source.position for use in context.references.drawn_on(number)}
    (need, depth), *others = sorted(buried, key=lambda item: item[0].mark.position in found)
    source, words = context.name(need.mark.position), _quote_terms(context.ledger, need)
    place = f"{depth:.0%} of the way through {context.ledger.count(number).input:,} tokens"
    if need.by in context.references.authors:
        detail = f"Call {number} takes {words} from {source}, {place}. Nothing nearer the end repeats it."
    else:
        detail = f"At call {number} the user asks about {words}. Of the retrieved text only {source} has it, {place}."
    return Finding(
        kind=KIND,
        harm=Harm.NOTE if need.mark.position in found else Harm.RISK,
        subject=source,
        call=number,
        last_call=number,
        detail=detail + f" That reply needs {format_count(len(others), 'more source')} from the middle." * bool(others),
        evidence=(need.mark, Mark(need.by), *(other.mark for other, _ in others)),
    )


def _find_reply_needs(context: RunContext, number: int, reported: set[int]) -> Iterator[_Need]:
    for use in context.references.drawn_on(number):
        if use.source.position not in reported and _is_needed(context, use):
            taken = sorted(use.only_here, key=lambda term: (-sum(map(str.isdigit, term)), -len(term)))[:_QUOTED]
            yield _Need(_locate(context.ledger, use.source, taken[0]), use.reply, taken)


def _index_figures(context: RunContext) -> dict[str, list[int]]:
    holders = defaultdict(list)
    for position, source in enumerate(context.ledger.sources):
        for figure in _pick_figures(context.references.terms(position)) if source is Source.RETRIEVAL else ():
            holders[figure].append(position)
    return holders


def _find_question_needs(context: RunContext, number: int, holders: dict[str, list[int]]) -> Iterator[_Need]:
    """Find the passages that hold an id from the user's question, which the reply may have missed."""
    ledger = context.ledger
    for position in ledger.lifetimes.step(number).entered if holders else ():
        block = ledger.run.blocks[position]
        if block.role is Role.USER and block.kind is Kind.TEXT and len(block.text) <= _LONGEST_QUESTION:
            for figure in sorted(_pick_figures(context.references.terms(position))):
                sent = [at for at in holders.get(figure, ()) if ledger.lifetimes.sends(number, at)]
                if len(sent) == 1 and not _YEAR.fullmatch(figure):
                    yield _Need(_locate(ledger, Mark(sent[0]), figure), position, [figure])


def _pick_figures(found: Iterable[str]) -> list[str]:
    numbered = (term for term in found if is_value(term) and sum(map(str.isdigit, term)) >= 3)
    return [term for term in numbered if not _PLACEHOLDER.fullmatch(term)]


def _measure_depth(context: RunContext, number: int, mark: Mark, running: Sequence[int]) -> float | None:
    """Return how far through the call's input the mark stands, or None if it is near either end."""
    ledger, position, count = context.ledger, mark.position, context.ledger.count(number)
    within = ledger.tokens[position] * mark.start / len(ledger.run.blocks[position].text)
    before = _count_before(ledger.run.call(number).spans, running, position) + within
    # What the log does not show, such as a system prompt, comes first.
    unseen = count.by_source[Source.UNRECORDED]
    depth = (unseen + before) / (unseen + count.estimated)
    # A result that has just arrived is the end of the input, unless it is long by itself.
    newest = ledger.sources[position] is Source.TOOL_RESULT and ledger.lifetimes.first_sent(position) == number
    covered = count.estimated - before >= (1 if newest else _COVER) * context.thresholds.long_input_tokens
    # Many schemas in front do not bring the middle of the messages any nearer to the end.
    schemas = min(before, count.by_source[Source.TOOLS] / (count.scale or 1))
    among_messages = (unseen + before - schemas) / max(1, unseen + count.estimated - schemas)
    return depth if covered and depth >= _EDGE and among_messages <= 1 - _EDGE else None


def _is_needed(context: RunContext, use: Use) -> bool:
    """Tell whether the reply took an id, an amount or a whole passage, which a model cannot think up."""
    figures = _pick_figures(use.only_here)
    if len(figures) >= 2 or any(len(figure) >= 5 for figure in figures):
        return True
    if context.ledger.sources[use.source.position] is Source.TOOL_RESULT or not use.only_here:
        return False
    return len(use.only_here) >= min(_FEWEST_WORDS, _SHARE_OF_REPLY * len(context.references.terms(use.reply)))


def _quote_terms(ledger: Ledger, need: _Need) -> str:
    """Quote the terms as they were written, with their case and their endings."""
    words = re.findall(r"\w(?:[\w-]|[.,](?=\d))*", ledger.run.blocks[need.by].text)
    spelt = (next((word for word in words if term in extract_terms(word)), term) for term in need.terms)
    return format_list([quote_text(word, 40) for word in dict.fromkeys(spelt)])


def _locate(ledger: Ledger, source: Mark, term: str) -> Mark:
    """Mark the term's last place in its source, or all of the source if it is spelt otherwise there."""
    text = ledger.run.blocks[source.position].text
    found = list(
        re.compile(rf"{re.escape(term)}\w*", re.IGNORECASE).finditer(text, source.start, source.end or len(text))
    )
    return Mark(source.position, *found[-1].span()) if found else source


def _count_before(spans: Sequence[Span], running: Sequence[int], position: int) -> int:
    tokens = 0
    for start, end in spans:
        if start <= position < end:
            return tokens + running[position] - running[start]
        tokens += running[end] - running[start]
    return tokens
