"""The start of the input changed, so the provider's cache could not be used for the rest."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from os.path import commonprefix

from bloatscope.analysis.evidence.cache_use import CacheUse, price_miss
from bloatscope.analysis.evidence.cuts import is_fully_logged
from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo
from bloatscope.text.marks import Mark
from bloatscope.text.terms import measure_likeness
from bloatscope.text.wording import format_count, format_money, quote_text
from bloatscope.tokens.caching import find_cache_rule, uses_cache
from bloatscope.tokens.ledger import Ledger
from bloatscope.tokens.sources import Source
from ingest.jsonio import parse_embedded
from ingest.model import Role

KIND = "cache-break"
INFO = KindInfo(
    title="Cache break",
    harm=Harm.COST,
    one="A change to {subject} breaks the prompt cache",
    many="{count} changes near the start of the input break the prompt cache",
    advice="Keep the start of the input the same from call to call. Put clocks and other changing text at the end, "
    "keep tools and their keys in one order, and trim history in large, rare steps.",
)
_PLACES = {Source.TOOLS: "the tool list", Source.SYSTEM: "the system prompt", Source.RETRIEVAL: "the retrieved text"}
_EDITED = 0.8
_BEFORE = 20
_QUOTED = 60
_WORD_END = re.compile(r"\w{0,30}")


def detect(context: RunContext) -> Iterator[Finding]:
    ledger, calls = context.ledger, context.ledger.run.calls
    # In most runs, each input is the one before it and some more.
    if all(
        len(one.spans) == len(two.spans) == 1
        and one.spans[0][0] == two.spans[0][0] == 0
        and one.spans <= two.spans
        and one.params == two.params
        for one, two in pairwise(calls)
    ):
        return
    breaks: dict[tuple[str, str], list[tuple[CacheUse, int]]] = defaultdict(list)
    compactions = {cut.call for cut in context.cuts if cut.summary is not None}
    for use in context.cache_uses:
        # A long pause or a compaction costs the cache anyway. A model with one price for all input has none to break.
        lost = 0 if use.expired or use.call in compactions else _count_lost(context, use)
        if lost >= context.thresholds.cache_break_tokens and price_miss(ledger, use.call, lost) != 0:
            lost -= min(lost, _count_kept_opening(ledger, use))
            breaks[ledger.run.call(use.call).thread, _name_cause(ledger, use)].append((use, lost))
    for (_, cause), found in breaks.items():
        yield _report(context, cause, found)


def _count_lost(context: RunContext, use: CacheUse) -> int:
    """Count the tokens that the cache would have held but for the change."""
    ledger, count = context.ledger, context.ledger.count(use.call)
    call = ledger.run.call(use.call)
    if use.prefix.was is None:
        return use.missed if use.setting else 0
    if not (is_fully_logged(call) and is_fully_logged(ledger.run.call(use.previous))):
        return 0
    reusable = count.resent + int(count.scale * sum(ledger.tokens[at] for at in _find_edited(context, use.call)))
    # A provider that renders a schema in its own way can read past a change that the log shows.
    return reusable - max(use.unchanged, call.usage.cached or 0)


def _count_kept_opening(ledger: Ledger, use: CacheUse) -> int:
    """An automatic cache also keeps the start of the block that changed, which only the usage would have shown."""
    call, was, now = ledger.run.call(use.call), use.prefix.was, use.prefix.now
    if was is None or now is None or call.usage.cached is not None or find_cache_rule(call.model).on_request:
        return 0
    old, new = ledger.run.blocks[was].text, ledger.run.blocks[now].text
    kept = use.unchanged + ledger.tokens[now] * len(commonprefix([old, new])) // max(1, len(new))  # noqa: RUF071
    return max(0, find_cache_rule(call.model).cacheable(kept) - use.unchanged)


def _find_edited(context: RunContext, number: int) -> Iterator[int]:
    """Find the new instructions and schemas that are old ones with a small change."""
    blocks, step = context.ledger.run.blocks, context.ledger.lifetimes.step(number)
    old = defaultdict(list)
    for at in step.left:
        if blocks[at].role is Role.SYSTEM:
            old[blocks[at].kind, blocks[at].name].append(at)
    for at in step.entered:
        for was in old.get((blocks[at].kind, blocks[at].name), ()) if blocks[at].role is Role.SYSTEM else ():
            words = (frozenset(filter(str.isalpha, context.references.terms(position))) for position in (was, at))
            if measure_likeness(*words) >= _EDITED:
                yield at
                break


def _name_cause(ledger: Ledger, use: CacheUse) -> str:
    if use.prefix.was is None:
        return f"the {use.setting} setting"
    sources = {ledger.sources[at] for at in (use.prefix.was, use.prefix.now) if at is not None}
    return next((name for source, name in _PLACES.items() if source in sources), "the earlier turns")


def _report(context: RunContext, cause: str, breaks: Sequence[tuple[CacheUse, int]]) -> Finding:
    ledger, first = context.ledger, breaks[0][0]
    marks, change = _describe_change(context, first)
    cost, price = context.price_extras(extras := {u.call: price_miss(ledger, u.call, lost) for u, lost in breaks})
    call = ledger.run.call(first.call)
    if cost is not None and not uses_cache(call, ledger.run.input(call)):
        cost, price = 0.0, f". With caching on, that is {format_money(sum(filter(None, extras.values())))}"
    when = "" if len(breaks) == 1 else f" The same happens in {format_count(len(breaks), 'call')}."
    return Finding(
        kind=KIND,
        subject=cause,
        call=first.call,
        last_call=breaks[-1][0].call,
        detail=f"At call {first.call} {change}.{when} {sum(lost for _, lost in breaks):,} tokens could not come "
        f"from the cache{price}.",
        evidence=marks,
        cost=cost,
    )


def _describe_change(context: RunContext, use: CacheUse) -> tuple[tuple[Mark, ...], str]:
    run, was, now = context.ledger.run, use.prefix.was, use.prefix.now
    if was is None:
        before, after = (str(run.call(n).params.get(use.setting or "", "unset")) for n in (use.previous, use.call))
        return (), f"{use.setting} {quote_text(before)} became {quote_text(after)}"
    opening, moved = "the first block to differ is", context.ledger.lifetimes.sends(use.call, was)
    if now is None or moved or context.name(was) != context.name(now):
        marks = tuple(Mark(at) for at in (now, was) if at is not None)
        return marks, f"{opening} {context.name(was)}, which is {'moved' if moved else 'gone'}"
    old, new = run.blocks[was].text, run.blocks[now].text
    same = len(commonprefix([old, new]))  # noqa: RUF071
    start = max(old.rfind("\n", 0, same) + 1, old.rfind(" ", 0, max(0, same - _BEFORE)) + 1, same - 2 * _BEFORE)
    marks = tuple(Mark(at, start, _find_quote_end(text, same)) for at, text in ((now, new), (was, old)))
    after, before = (text[mark.start : mark.end] for mark, text in zip(marks, (new, old), strict=True))
    if old == new:
        return (Mark(now), Mark(was)), f"{opening} {context.name(now)}, with the same text and another id or attachment"
    if old.split() == new.split():
        change = "only its white space changed"
    elif same == len(old):
        change = f"{quote_text(new[same:])} was added at its end"
    elif same == len(new):
        change = f"{quote_text(old[same:])} was taken off its end"
    else:
        change = f"{quote_text(before, 140)} became {quote_text(after, 140)}"
        if (value := parse_embedded(old)) is not None and value == parse_embedded(new):
            change = f"only the order or the spacing of its keys changed, so {change}"
    return marks, f"{opening} {context.name(now)}: {change}"


def _find_quote_end(text: str, difference: int) -> int:
    """End at the line's end, but only after the first word that differs."""
    first = len(text) - len(text[difference:].lstrip())
    end = text.find("\n", first, first + _QUOTED)
    word = _WORD_END.match(text, min(len(text), first + _QUOTED))
    return word.end() if end < 0 and word else end
