"""An analysed run as table rows. Made before the store is opened, and cheap to send between processes."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime

import msgspec

from bloatscope.analysis.findings import grouped
from bloatscope.analysis.pipeline import Analysis
from bloatscope.store.gate import Row
from bloatscope.tokens.ledger import Ledger
from bloatscope.tokens.sources import Source
from ingest.jsonio import digest, dumps
from ingest.model import Block, Kind

_SPARKLINE_POINTS = 30
_FINDING_COLUMNS = ("kind", "subject", "call", "last_call", "tokens", "detail")
_FACT_COLUMNS = ("key", "old", "new", "call", "until_call")


class RunRows(msgspec.Struct, frozen=True):
    run: Row
    blocks: list[Row]
    tables: dict[str, list[Row]]
    absorbs: tuple[str, ...]
    based_on: str | None = None
    """For a run that was merged with, or read from, its stored self: the revision that it builds on."""
    repeats: frozenset[str] = frozenset()

    @property
    def id(self) -> str:
        return str(self.run["run_id"])

    @property
    def pieces(self) -> list[str]:
        """The ids under which the store may hold calls that belong to it."""
        return [self.id, *self.run["absorbs"]]


def rows_of(analysis: Analysis, based_on: str | None = None, shared: dict[str, Row] | None = None) -> RunRows:
    """Runs that are given the same `shared` use one row for a block that they have in common."""
    shared = {} if shared is None else shared
    run = analysis.run
    blocks = list(run.blocks)
    tables = {
        "stored_calls": _call_rows(analysis.ledger, blocks),
        "stored_findings": [
            _split(finding, place, _FINDING_COLUMNS) | {"cost_usd": finding.cost}
            for place, finding in enumerate(analysis.findings)
        ],
        "stored_facts": [
            _split(fact, place, _FACT_COLUMNS) | {"stale_use": bool(fact.stale_uses)}
            for place, fact in enumerate(analysis.facts)
        ],
        "stored_tools": _tool_rows(analysis.ledger),
    }
    for rows in tables.values():
        for row in rows:
            row["run_id"] = run.id
    summary = _run_row(analysis)
    summary["revision"] = digest(dumps([summary, tables, [block.hash for block in blocks]]))
    block_rows = [shared.get(block.hash) or shared.setdefault(block.hash, _block_row(block)) for block in blocks]
    return RunRows(summary | {"origin": run.origin}, block_rows, tables, run.absorbs, based_on, frozenset(run.repeats))


def _block_row(block: Block) -> Row:
    native = block.native
    # The commonest part is the text itself, which need not be kept twice.
    part = [] if native is None or native.part == block.text else [native.part]
    return {
        "hash": block.hash,
        "key": block.key,
        "kind": block.kind.value,
        "role": block.role.value,
        "seam": block.seam.value,
        "name": block.name,
        "call_id": block.call_id,
        "error": block.error,
        "text": block.text,
        "media": dumps(msgspec.to_builtins(block.media)) if block.media else None,
        "native": native and dumps([native.dialect, native.slot, native.frame, *part]),
    }


def _run_row(analysis: Analysis) -> Row:
    run, counts = analysis.run, analysis.ledger.counts
    sizes = [count.input for count in counts]
    models = Counter(call.model for call in run.calls if call.model)
    started = min((call.started_at for call in run.calls if call.started_at is not None), default=None)
    main_sizes = [sizes[number - 1] for number in next(iter(analysis.ledger.carry.threads.values()), [])]
    cost = _known_sum(count.cost for count in counts)
    return {
        "run_id": run.id,
        "name": run.name,
        "title": run.title,
        "format": run.format,
        "grows": run.grows,
        "repeats": list(run.repeats),
        "absorbs": list(run.absorbs) if run.grows else [],
        "model": models.most_common(1)[0][0] if models else None,
        "outcome": run.outcome and run.outcome.value,
        "score": run.score,
        "tags": dict(sorted(run.tags.items())),
        "retrieval_tools": list(run.retrieval_tools),
        "started_at": None if started is None else datetime.fromtimestamp(started, UTC).replace(tzinfo=None),
        "calls": len(run.calls),
        "input_tokens": sum(sizes),
        "peak_tokens": max(sizes, default=0),
        "wasted_tokens": sum(finding.tokens for finding in analysis.findings),
        "cost_usd": cost,
        "wasted_usd": None if cost is None else sum(finding.cost or 0 for finding in analysis.findings),
        "estimated": any(call.usage.input is None for call in run.calls),
        "growth": main_sizes[:: -max(1, len(main_sizes) // _SPARKLINE_POINTS)][::-1],
        "finding_kinds": [group.kind for group in grouped(analysis.findings)],
        "block_tokens": list(analysis.ledger.tokens),
    }


def _known_sum(costs: Iterable[float | None]) -> float | None:
    """A sum with an unknown part is unknown."""
    values = list(costs)
    return None if not values or None in values else sum(value or 0 for value in values)


def _call_rows(ledger: Ledger, blocks: list[Block]) -> list[Row]:
    """Appends the calls' variants to `blocks`."""
    run, rows = ledger.run, []
    output_schemas = [at for at, block in enumerate(run.blocks) if block.kind is Kind.OUTPUT_SCHEMA]
    for number, (call, count) in enumerate(zip(run.calls, ledger.counts, strict=True), 1):
        variants = [(position, len(blocks) + index) for index, (position, _) in enumerate(call.variants)]
        blocks += [block for _, block in call.variants]
        spoken = (at for at in range(*call.reply) if blocks[at].kind is Kind.TEXT and blocks[at].text)
        known_schemas = output_schemas[: bisect_right(output_schemas, call.reply[0])]
        rows.append(
            {
                "call": number,
                "call_id": call.id,
                "thread": call.thread,
                "model": call.model,
                "dialect": call.dialect,
                "fidelity": call.fidelity.value,
                "tools_known": call.tools_known,
                "gap": call.gap,
                "stated_window": call.window,
                "started_at": call.started_at,
                "seconds": call.seconds,
                "error": call.error,
                "finish_reason": call.finish_reason,
                "params": dumps(call.params),
                "layout": dumps([call.spans, call.reply, variants]),
                "reply_position": next(spoken, None),
                "schema_position": next(filter(call.sends, reversed(known_schemas)), None),
                "reported_tokens": call.usage.input,
                "estimated_tokens": count.estimated,
                "input_tokens": count.input,
                **{f"{source.value}_tokens": count.by_source[source] for source in Source},
                "cached_tokens": call.usage.cached,
                "cache_write_tokens": call.usage.cache_write,
                "output_tokens": call.usage.output,
                "long_cache_write_tokens": call.usage.long_cache_write,
                "scale": count.scale,
                "resent_tokens": count.resent,
                "context_window": count.window,
                "cost_usd": count.cost,
                "resent_rate": count.resent_rate,
            }
        )
    return rows


def _split(value: msgspec.Struct, place: int, columns: tuple[str, ...]) -> Row:
    fields = msgspec.to_builtins(value)
    return {column: fields.pop(column) for column in columns} | {"place": place, "rest": dumps(fields)}


def _tool_rows(ledger: Ledger) -> list[Row]:
    blank = {"offered": False, "called": 0, "errors": 0, "retries": 0, "schema_tokens": 0, "result_tokens": 0}
    rows: dict[str, Row] = defaultdict(blank.copy)
    failing: set[str] = set()
    for position, block in enumerate(ledger.run.blocks):
        if (tool := ledger.tool(position)) is None:
            continue
        row = rows[tool]
        if block.kind is Kind.TOOL_SCHEMA:
            row["offered"] = True
            row["schema_tokens"] += ledger.bill(position).tokens
        elif block.kind is Kind.TOOL_CALL:
            row["called"] += 1
            row["retries"] += tool in failing
        else:
            row["result_tokens"] += ledger.bill(position).tokens
            row["errors"] += position in ledger.failed
            (failing.add if position in ledger.failed else failing.discard)(tool)
    return [row | {"tool": tool} for tool, row in rows.items()]
