"""A long prefix is re-sent to a provider that caches only on request, and the request does not ask."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from bloatscope.analysis.evidence.cache_use import LONG_LIFETIME, SHORT_LIFETIME, CacheUse
from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo
from bloatscope.text.wording import format_count, format_money
from bloatscope.tokens.caching import find_cache_rule, uses_cache
from bloatscope.tokens.ledger import Ledger
from ingest.model import Call, Fidelity

KIND = "cache-unused"
INFO = KindInfo(
    title="Cache unused",
    harm=Harm.COST,
    one="The prompt cache is not asked to keep {subject}",
    many="{count} threads do not ask for the prompt cache",
    advice="Ask for caching up to the last block of each request: cache_control for Claude, a cachePoint on Bedrock.",
    trim="cache-markers",
)
# Where part of the input is cached, the rest must be worth a change.
_LEAST_GAIN = 0.2


def detect(context: RunContext) -> Iterator[Finding]:
    ledger, run = context.ledger, context.ledger.run
    if not any(find_cache_rule(call.model).on_request for call in run.calls):
        return
    threads: dict[str, list[CacheUse]] = defaultdict(list)
    for use in context.cache_uses:
        if find_cache_rule(run.call(use.call).model).on_request:
            threads[run.call(use.call).thread].append(use)
    for uses in threads.values():
        unasked = [use for use in uses if _count_unasked(ledger, use) >= context.thresholds.cache_break_tokens]
        if unasked and _is_known(ledger, unasked) and (finding := _report(context, uses, unasked)):
            yield finding


def _count_marked(call: Call) -> int:
    return (call.usage.cached or 0) + (call.usage.cache_write or 0)


def _count_unasked(ledger: Ledger, use: CacheUse) -> int:
    """Count the unchanged tokens that neither this call nor the one before it asked the cache to keep."""
    before, call = ledger.run.call(use.previous), ledger.run.call(use.call)
    return find_cache_rule(call.model).cacheable(use.unchanged) - max(_count_marked(before), _count_marked(call))


def _is_known(ledger: Ledger, uses: Sequence[CacheUse]) -> bool:
    """Tell whether the usage or the request itself shows what was cached. A transcript has neither."""
    calls = [ledger.run.call(use.call) for use in uses]
    # A log that counts reads and not writes makes every new turn look unmarked.
    if any(call.usage.cached and call.usage.cache_write is None for call in calls):
        return False
    if all(call.usage.cached is not None for call in calls):
        return True
    blocks = ledger.run.input(calls[-1])
    as_sent = calls[-1].fidelity is Fidelity.EXACT and any(block.native for block in blocks)
    return as_sent and not uses_cache(calls[-1], blocks)


def _report(context: RunContext, uses: Sequence[CacheUse], unasked: Sequence[CacheUse]) -> Finding | None:
    ledger = context.ledger
    partly = any(_count_marked(ledger.run.call(use.call)) for use in unasked)
    tokens = sum(_count_unasked(ledger, use) for use in unasked)
    if partly and tokens < _LEAST_GAIN * sum(ledger.count(use.call).input for use in uses):
        return None
    story = f"{format_count(len(unasked), 'call')} paid the full price for {tokens:,} tokens that had been sent before"
    story += ", because the last cache marker stands before them." if partly else ", and none asks for caching."
    cost = None
    if options := {life: gains for life in (SHORT_LIFETIME, LONG_LIFETIME) if (gains := _simulate(ledger, uses, life))}:
        lifetime = max(options, key=lambda life: sum(options[life].values()))
        if (gain := sum(options[lifetime].values())) <= 0:
            return None
        cost = gain * context.share_unclaimed([use.call for use in unasked])
        story += f" Caching{' for an hour' * (lifetime == LONG_LIFETIME)} would have saved about {format_money(gain)}"
        story += f", net of its writes{context.describe_overlap(gain, cost)}."
    return Finding(
        kind=KIND,
        subject="the later turns" if partly else "the input",
        call=unasked[0].call,
        last_call=unasked[-1].call,
        detail=story,
        cost=cost,
    )


def _simulate(ledger: Ledger, uses: Sequence[CacheUse], lifetime: int) -> dict[int, float] | None:
    """Return what each call would have saved with a marker on its last block, or None if a price is unknown."""
    shared = dict.fromkeys((use.previous for use in uses), 0)
    shared |= {use.call: use.unchanged if (use.pause or 0) <= lifetime else 0 for use in uses}
    gains = {}
    for number, unchanged in shared.items():
        call, size = ledger.run.call(number), ledger.count(number).input
        if (rates := ledger.prices.rates_for(call, size)) is None:
            return None
        usage, rule = call.usage, find_cache_rule(call.model)
        read = max(rule.cacheable(unchanged), usage.cached or 0)
        written = max(0, rule.cacheable(size) - read)
        paid = rates.input_cost(size, usage.cached or 0, usage.cache_write or 0, usage.long_cache_write or 0)
        gains[number] = paid - rates.input_cost(size, read, written, written * (lifetime == LONG_LIFETIME))
    return gains
