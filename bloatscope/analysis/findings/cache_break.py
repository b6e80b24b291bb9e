"""The start of the input changed, so the provider's cache could not be used for the rest."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from os.path import commonprefix

from msgspec import Struct

from bloatscope.analysis.evidence.cuts import is_fully_logged
from bloatscope.analysis.evidence.prefix import Prefix, measure_prefixes
from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo
from bloatscope.analysis.findings.waste import count_waste_by_call
from bloatscope.text.marks import Mark
from bloatscope.text.terms import measure_likeness
from bloatscope.text.wording import counted, money, quoted
from bloatscope.tokens.caching import charge, uses_cache
from bloatscope.tokens.ledger import Ledger
from bloatscope.tokens.sources import Source
from ingest.model import Role

KIND = "cache-break"
INFO = KindInfo(
    title="Cache break",
    harm=Harm.COST,
    one="A change to {subject} breaks the prompt cache",
    many="{count} changes near the start of the input break the prompt cache",
    advice="Keep the start of the input the same from call to call. Put clocks and other changing text at the end, "
    "keep tools in one order, and trim history in large, rare steps.",
)
_EDITED = 0.8
_AROUND = 40


class _Break(Struct, frozen=True):
    call: int
    prefix: Prefix
    was: int
    lost: int
    """Tokens that the cache would have held but for the change."""


def detect(context: RunContext) -> Iterator[Finding]:
    ledger, run = context.ledger, context.ledger.run
    # In most runs, each input is the one before it and some more.
    spans = [call.spans for call in run.calls]
    if all(len(one) == len(two) == 1 and one[0][0] == two[0][0] == 0 and one <= two for one, two in pairwise(spans)):
        return
    by_cause: dict[tuple[str, str], list[_Break]] = defaultdict(list)
    for number, prefix in enumerate(measure_prefixes(ledger), 1):
        call = run.call(number)
        if prefix.was is None or not (
            is_fully_logged(call) and is_fully_logged(run.call(ledger.carry.step(number).previous or number))
        ):
            continue
        count = ledger.count(number)
        reusable = count.resent - count.by_source[Source.UNRECORDED]
        if (edited := _edited(context, number, prefix)) is not None:
            reusable += int(ledger.tokens[edited] * count.scale)
        lost = reusable - max(prefix.tokens, call.usage.cached or 0)
        item = _Break(number, prefix, prefix.was, lost)
        # A model that charges the same for cached input has no cache to break.
        if lost >= context.thresholds.cache_break_tokens and _extra_cost(ledger, item) != 0:
            by_cause[call.thread, _cause(ledger, prefix)].append(item)
    wasted = count_waste_by_call(ledger, context.found) if by_cause else []
    for (_, cause), breaks in by_cause.items():
        yield _finding(context, cause, breaks, wasted)


def _edited(context: RunContext, number: int, prefix: Prefix) -> int | None:
    """The new block, if it is the old one with a small change."""
    if prefix.was is None or prefix.now is None or prefix.now not in context.ledger.carry.step(number).entered:
        return None
    was, now = context.ledger.run.blocks[prefix.was], context.ledger.run.blocks[prefix.now]
    alike = measure_likeness(
        *(frozenset(filter(str.isalpha, context.references.terms(at))) for at in (prefix.was, prefix.now))
    )
    return prefix.now if was.role is now.role is Role.SYSTEM and alike >= _EDITED else None


def _cause(ledger: Ledger, prefix: Prefix) -> str:
    sources = {ledger.sources[at] for at in (prefix.was, prefix.now) if at is not None}
    names = {Source.TOOLS: "the tool list", Source.SYSTEM: "the system prompt", Source.RETRIEVAL: "the retrieved text"}
    return next((name for source, name in names.items() if source in sources), "the earlier turns")


def _finding(context: RunContext, cause: str, breaks: Sequence[_Break], wasted: Sequence[int]) -> Finding:
    ledger, first = context.ledger, breaks[0]
    extras = [_extra_cost(ledger, item) for item in breaks]
    marks, change = _difference(context, first)
    call = ledger.run.call(first.call)
    caching = uses_cache(call, ledger.run.input(call))
    story = f"{sum(item.lost for item in breaks):,} tokens could not come from the cache"
    cost = None
    if None not in extras:
        extra = sum(extra or 0 for extra in extras)
        story += f", which cost about {money(extra)} more" if caching else f". With caching on, that is {money(extra)}"
        # What other findings count as waste is already priced at the full rate.
        shares = [max(0.0, 1 - wasted[item.call - 1] / item.lost) for item in breaks]
        cost = caching * sum(share * (extra or 0) for share, extra in zip(shares, extras, strict=True))
        if 0 < cost < 0.95 * extra:
            story += f", {money(cost)} of it on tokens that no other finding counts"
    when = "" if len(breaks) == 1 else f" The same happens in {counted(len(breaks), 'call')}."
    return Finding(
        kind=KIND,
        subject=cause,
        call=first.call,
        last_call=breaks[-1].call,
        detail=f"At call {first.call} the first block to differ is {change}.{when} {story}.",
        evidence=marks,
        cost=cost,
    )


def _extra_cost(ledger: Ledger, item: _Break) -> float | None:
    call, size = ledger.run.call(item.call), ledger.count(item.call).input
    kept = max(item.prefix.tokens, call.usage.cached or 0)
    paid, possible = (charge(call, size, shared, ledger.prices).cost for shared in (kept, kept + item.lost))
    return None if paid is None or possible is None else max(0.0, paid - possible)


def _difference(context: RunContext, item: _Break) -> tuple[tuple[Mark, ...], str]:
    was, now = item.was, item.prefix.now
    marks: tuple[Mark, ...]
    if now is None or context.name(was) != context.name(now) or context.ledger.carry.sends(item.call, was):
        marks = (Mark(was),) if now is None else (Mark(now), Mark(was))
        return (
            marks,
            f"{context.name(was)}, which is {'moved' if context.ledger.carry.sends(item.call, was) else 'gone'}",
        )
    old, new = context.ledger.run.blocks[was].text, context.ledger.run.blocks[now].text
    same = len(commonprefix([old, new]))  # noqa: RUF071
    start = max(old.rfind("\n", 0, same) + 1, old.rfind(" ", 0, max(0, same - _AROUND // 2)) + 1)
    marks = tuple(Mark(at, start, _line_end(text, same)) for at, text in ((now, new), (was, old)))
    after, before = (quoted(text[mark.start : mark.end]) for mark, text in zip(marks, (new, old), strict=True))
    return marks, f"{context.name(now)}: {before} became {after}"


def _line_end(text: str, start: int) -> int:
    end = text.find("\n", start, start + _AROUND)
    return min(len(text), start + _AROUND) if end < 0 else end
