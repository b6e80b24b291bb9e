"""Scales estimates to figures that a log rounds, or gives only for several calls together. They stay estimates."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from bloatscope.tokens.sizing import InputSplit, apportion
from bloatscope.tokens.sources import Source
from ingest.model import Call, Usage

# An estimate of a whole request can be this far too low. What a total has beyond that is not in the log.
_LARGEST_ERROR = 0.25


def scale_splits(calls: Sequence[Call], splits: Sequence[InputSplit], sizes: Sequence[int]) -> list[InputSplit]:
    """Share each rough figure among its calls. `sizes` has each block's, by which the output is shared."""
    scaled = list(splits)
    for figures, group in _group_calls(calls):
        estimates = {at: sum(splits[at].by_source.values()) for at in group}
        total, estimated = figures.input or 0, sum(estimates.values())
        stretches = all(calls[at].complete for at in group) and total <= (1 + _LARGEST_ERROR) * estimated
        visible = apportion(estimates, total) if total < estimated or stretches else estimates
        # What a log leaves out is mostly the system prompt and the tools, which every call sends alike.
        unseen = apportion(dict.fromkeys(group, 1), total - sum(visible.values()))
        source = f"total of {total:,} for {len(group):,} calls" if len(group) > 1 else f"rounded count of {total:,}"
        for at in group:
            scaled[at] = _resize(splits[at], visible[at], unseen[at], f"The estimate is scaled to the log's {source}.")
        # A cache holds what was sent before, and the rest is what gets written to it.
        inputs = {at: visible[at] + unseen[at] for at in group}
        reads = _share({at: scaled[at].resent for at in group}, inputs, figures.cached)
        fresh = {at: inputs[at] - reads.get(at, 0) for at in group}
        writes = _share(fresh, fresh, figures.cache_write)
        replies = {at: sum(sizes[slice(*calls[at].reply)]) for at in group}
        outputs = {} if figures.output is None else apportion(replies, figures.output)
        for at in group:
            scaled[at] = replace(scaled[at], share=Usage(inputs[at], reads.get(at), writes.get(at), outputs.get(at)))
    return scaled


def _group_calls(calls: Sequence[Call]) -> Iterator[tuple[Usage, list[int]]]:
    """Yield each rough figure with the indexes of its calls. A later total replaces one that it includes."""
    waiting: dict[str | None, list[int]] = {}
    for at, call in enumerate(calls):
        waiting.setdefault(call.model, []).append(at)
    for indexes in waiting.values():
        while indexes:
            rough = calls[indexes[-1]].rough
            group = indexes[-max(1, rough.calls if rough else 1) :]
            del indexes[-len(group) :]
            if rough and rough.usage.input and all(calls[at].usage.input is None for at in group):
                yield rough.usage, group


def _resize(split: InputSplit, visible: int, unseen: int, note: str) -> InputSplit:
    shown = {source: tokens for source, tokens in split.by_source.items() if tokens}
    ratio = visible / sum(shown.values()) if shown else 0
    by_source = split.by_source | (apportion(shown, visible) if shown else {})
    by_source[Source.UNRECORDED] += unseen + (0 if shown else visible)
    resent = round(split.resent * ratio) + (unseen if split.resent else 0)
    return replace(split, by_source=by_source, scale=split.scale * ratio, resent=resent, note=note)


def _share(weights: Mapping[int, int], limits: Mapping[int, int], total: int | None) -> dict[int, int]:
    """Share a total by weight. What is more than the weights goes where the limits leave room."""
    if total is None:
        return {}
    total = min(total, sum(limits.values()))
    first = apportion(weights, min(total, sum(weights.values())))
    rest = apportion({at: max(0, limits[at] - first[at]) for at in first}, total - sum(first.values()))
    return {at: first[at] + rest[at] for at in first}
