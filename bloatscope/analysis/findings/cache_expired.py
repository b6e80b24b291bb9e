"""The start of the input did not change, and yet it was paid for afresh."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from bloatscope.analysis.evidence.cache_use import LONG_LIFETIME, MINUTE, CacheUse, price_miss
from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo
from bloatscope.text.wording import format_count, format_list, format_money
from bloatscope.tokens.caching import find_cache_rule
from bloatscope.tokens.ledger import Ledger
from ingest.model import Fidelity

KIND = "cache-expired"
INFO = KindInfo(
    title="Cache expired",
    harm=Harm.COST,
    one="An unchanged input was paid for again {subject}",
    many="An unchanged input was paid for again, because the cache no longer held it",
    advice="After a pause, ask for a longer cache lifetime where that pays, or shrink the input before going on. "
    "If there was no pause, send a conversation's calls to one host, with one prompt_cache_key where there is one.",
)
# An automatic cache lags behind the input by a few thousand tokens, which is no miss.
_MISSED_SHARE = 0.5
# Every cache misses now and then, so misses without a pause must add up to this many times the threshold.
_STRAY = 4
_KEPT_A_DAY = re.compile(r"gpt-(?:4\.1(?!-mini|-nano)|5(?:\.[1-4])?(?![.\d]|-mini|-nano))")


def detect(context: RunContext) -> Iterator[Finding]:
    ledger, calls = context.ledger, context.ledger.run.calls
    if all(call.usage.cached is None and not call.usage.cache_write for call in calls):
        return
    misses: dict[tuple[str, bool], list[CacheUse]] = defaultdict(list)
    for use in context.cache_uses:
        if _is_miss(context, use):
            misses[ledger.run.call(use.call).thread, use.expired].append(use)
    # Some gateways log zero for a count that they do not know, so zeros alone show no miss.
    counted_at_all = any(call.usage.cached or call.usage.cache_write for call in calls)
    if counted_at_all or all(expired for _, expired in misses):
        least = _STRAY * context.thresholds.cache_break_tokens
        for (_, expired), uses in misses.items():
            if expired or sum(use.missed for use in uses) >= least:
                yield _report(context, uses)


def _is_miss(context: RunContext, use: CacheUse) -> bool:
    call = context.ledger.run.call(use.call)
    share = 0 if find_cache_rule(call.model).on_request and use.expired else _MISSED_SHARE
    if use.missed < max(context.thresholds.cache_break_tokens, share * use.unchanged):
        return False
    # Without a pause, any change that the log shows or may hide is the likelier cause.
    changed = use.setting or use.prefix.was is not None or call.fidelity is Fidelity.USAGE_ONLY
    return (use.expired or not changed) and price_miss(context.ledger, use.call, use.missed) != 0


def _report(context: RunContext, uses: Sequence[CacheUse]) -> Finding:
    ledger, first = context.ledger, uses[0]
    extras = {use.call: price_miss(ledger, use.call, use.missed) for use in uses}
    cost, price = context.price_extras(extras)
    where = f"call{'s' * (len(uses) > 1)} {format_list([str(use.call) for use in uses], 4)}"
    story = f"{sum(use.missed for use in uses):,} unchanged tokens missed the cache at {where}{price}."
    if first.expired:
        pauses = format_list([_format_pause(use.pause or 0) for use in uses], 4)
        subject = f"after a pause of {pauses}" if len(uses) == 1 else f"after {len(uses):,} pauses"
        story += f" The pause{'s were' if uses[1:] else ' was'} {pauses}, and the cache is only sure to last "
        story += f"{_format_pause(first.lifetime)}.{_weigh_longer_lifetime(ledger, uses)}"
    else:
        subject = f"in {format_count(len(uses), 'call')}"
        story += " The log has no times to show a pause." if first.pause is None else " No pause explains it."
        story += " The provider may have lost the entry, or a part that the log does not show may have changed."
    return Finding(kind=KIND, subject=subject, call=first.call, last_call=uses[-1].call, detail=story, cost=cost)


def _weigh_longer_lifetime(ledger: Ledger, uses: Sequence[CacheUse]) -> str:
    call = ledger.run.call(uses[0].call)
    rates = ledger.prices.rates_for(call, ledger.count(uses[0].call).input)
    if _KEPT_A_DAY.search(call.model or "") and call.params.get("prompt_cache_retention") != "24h":
        return ' If it is not yet the account\'s default, prompt_cache_retention: "24h" keeps it longer at no charge.'
    if rates is None or rates.long_cache_write <= rates.cache_write:
        return ""
    bridged = sum(use.missed for use in uses if use.lifetime < (use.pause or 0) <= LONG_LIFETIME)
    if not bridged:
        return " No lifetime on offer would have lasted."
    usages = (ledger.run.call(number).usage for number in ledger.lifetimes.threads[call.thread])
    written = sum((usage.cache_write or 0) - (usage.long_cache_write or 0) for usage in usages)
    gain = bridged * (rates.cache_write - rates.cached)
    gain -= max(0, written - bridged) * (rates.long_cache_write - rates.cache_write)
    if gain > 0:
        return f" A one-hour lifetime would have saved {format_money(gain)}, net of its dearer writes."
    return f" A one-hour lifetime would not have paid: its dearer writes would have lost {format_money(-gain)}."


def _format_pause(seconds: float) -> str:
    minutes = round(seconds / MINUTE)
    return format_count(minutes, "minute") if minutes < 100 else format_count(round(minutes / 60), "hour")
