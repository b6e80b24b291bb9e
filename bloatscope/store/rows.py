"""An analysed run as table rows. Made before the store is opened, and cheap to send between processes."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache
from zlib import crc32

import msgspec

from bloatscope.analysis.facts import list_unread
from bloatscope.analysis.findings import group_findings
from bloatscope.analysis.pipeline import Analysis
from bloatscope.store.gate import Row
from bloatscope.text.titles import choose_title, read_opening
from bloatscope.tokens.ledger import CallCount, Ledger
from bloatscope.tokens.sources import Source
from ingest.identity import Links
from ingest.jsonio import digest, dumps, loads
from ingest.model import Block, Call, Kind, Role, Run, Usage
from ingest.options import Options

_SPARKLINE_POINTS = 30
_MIN_HASHES = 16
_FINDING_COLUMNS = ("kind", "harm", "subject", "call", "last_call", "tokens", "detail")
_FACT_COLUMNS = ("key", "old", "new", "call", "until_call", "cause", "known_at")
_SOURCE_COLUMNS = {source: f"{source}_tokens" for source in Source}
# The fields that have a column, or lie in one. Any other is kept in `rest`, so a new field needs no new format.
_IN_COLUMNS: dict[type[msgspec.Struct], str] = {
    Run: "id name format title blocks calls outcome score tags origin grows absorbs repeats retrieval_tools",
    Call: "id thread model dialect params usage started_at seconds error finish_reason fidelity tools_known gap window "
    "spans reply variants",
    Usage: "input cached cache_write output long_cache_write",
    CallCount: "estimated input by_source scale resent window cost resent_rate",
}
_REST_FIELDS = {
    kind: [field for field in msgspec.structs.fields(kind) if field.name not in names.split()]
    for kind, names in _IN_COLUMNS.items()
}


class RunRows(msgspec.Struct, frozen=True):
    run: Row
    blocks: list[Row]
    tables: dict[str, list[Row]]
    options: Options
    is_named: bool
    """A real id says which run it is part of."""

    @property
    def id(self) -> str:
        return str(self.run["run_id"])

    @property
    def links(self) -> Links:
        return Links(self.run["offered"], self.run["sought"])

    @property
    def masks(self) -> Options | None:
        return self.options.masks


def build_rows(
    analysis: Analysis,
    options: Options,
    origins: tuple[str, ...],
    links: Links,
    shared: dict[str, Row] | None = None,
) -> RunRows:
    """Turns an analysis into rows. Runs that are given the same `shared` use one row for a common block."""
    shared = {} if shared is None else shared
    run = analysis.run
    blocks = list(run.blocks)
    tables = {
        "stored_calls": _build_call_rows(analysis.ledger, blocks),
        "stored_findings": [
            _split(finding, place, _FINDING_COLUMNS) | {"cost_usd": finding.cost}
            for place, finding in enumerate(analysis.findings)
        ],
        "stored_facts": [
            _split(fact, place, _FACT_COLUMNS) | {"stale_use": bool(fact.stale_uses)}
            for place, fact in enumerate(analysis.facts)
        ],
        "stored_tools": _build_tool_rows(analysis.ledger),
    }
    for rows in tables.values():
        for row in rows:
            row["run_id"] = run.id
    summary = _build_run_row(analysis) | links._asdict()
    summary |= {"options": encode_options(options), "content": digest_content(run, options), "origins": list(origins)}
    summary["revision"] = digest(dumps([summary, tables]))
    block_rows = [shared.get(block.hash) or shared.setdefault(block.hash, _build_block_row(block)) for block in blocks]
    return RunRows(summary, block_rows, tables, options, run.grows and not run.inferred)


def digest_content(run: Run, options: Options) -> str:
    """Names a run and its options, whichever file it came from."""
    labels = msgspec.structs.replace(
        run, blocks=(), calls=(), origin="", absorbs=(), tags=dict(sorted(run.tags.items()))
    )
    calls = [(msgspec.structs.replace(c, variants=()), [b.hash for _, b in c.variants]) for c in run.calls]
    spelt = dumps(msgspec.to_builtins([labels, calls], enc_hook=str))
    return digest(spelt, encode_options(options) or "", *(block.hash for block in run.blocks))


def encode_options(options: Options) -> str | None:
    kept = msgspec.to_builtins(msgspec.structs.replace(options, tools=()))
    return dumps(kept, sort_keys=True) if kept else None


def decode_options(stored: str | None) -> Options:
    return msgspec.convert(loads(stored), Options) if stored else Options()


def _encode_rest(value: msgspec.Struct) -> Row:
    fields = _REST_FIELDS[type(value)]
    return {f.name: msgspec.to_builtins(own) for f in fields if (own := getattr(value, f.name)) != f.default}


def _hash_instructions(run: Run) -> list[int]:
    """Min-hashes the system prompt. The share of equal places in two such lists estimates their likeness."""
    blocks = run.input(run.calls[0]) if run.calls else []
    return _hash_words("\n".join(b.text for b in blocks if b.role is Role.SYSTEM and b.kind is Kind.TEXT))


@lru_cache(maxsize=64)
def _hash_words(text: str) -> list[int]:
    words = text.split()
    hashes = {crc32(" ".join(words[at : at + 3]).encode()) for at in range(len(words))}
    return [
        min((n * (2654435761 + 81006 * seed)) % 4294967311 for n in hashes) for seed in range(_MIN_HASHES * any(words))
    ]


def _build_block_row(block: Block) -> Row:
    native = block.native
    # The commonest part is the text itself, which need not be kept twice.
    part = [] if native is None or native.part == block.text else [native.part]
    return {
        "hash": block.hash,
        "key": block.key,
        "kind": str(block.kind),
        "role": str(block.role),
        "seam": str(block.seam),
        "name": block.name,
        "call_id": block.call_id,
        "error": block.error,
        "text": block.text,
        "media": dumps(msgspec.to_builtins(block.media)) if block.media else None,
        "native": native and dumps([native.dialect, native.slot, native.frame, *part]),
    }


def _build_run_row(analysis: Analysis) -> Row:
    run, ledger, counts = analysis.run, analysis.ledger, analysis.ledger.counts
    groups = group_findings(analysis.findings)
    sizes = [count.input for count in counts]
    models = Counter(call.model for call in run.calls if call.model)
    started = min((call.started_at for call in run.calls if call.started_at is not None), default=None)
    main_sizes = [sizes[number - 1] for number in next(iter(analysis.ledger.lifetimes.threads.values()), [])]
    cost = _sum_known(count.cost for count in counts)
    # A title that we chose is not read back as the log's own, so that a later piece can still bring a real one.
    untitled = {} if run.title else {"title": None, "opening": read_opening(run)}
    return {
        "run_id": run.id,
        "name": run.name,
        "title": choose_title(run),
        "format": run.format,
        "grows": run.grows,
        "repeats": list(run.repeats),
        "absorbs": list(run.absorbs),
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
        "finding_kinds": [group.kind for group in groups],
        "harms": [group.harm.value for group in groups],
        "block_tokens": list(ledger.tokens),
        "block_sources": list(map(str, ledger.sources)),
        "first_calls": [ledger.lifetimes.first_sent(position) for position in range(len(run.blocks))],
        "last_calls": [ledger.lifetimes.last_sent(position) for position in range(len(run.blocks))],
        "instructions": _hash_instructions(run),
        "shortfalls": list_unread(ledger),
        "origin": run.origin,
        "rest": dumps(_encode_rest(run) | untitled | {"dismissed": sorted(analysis.dismissed)}),
    }


def _sum_known(costs: Iterable[float | None]) -> float | None:
    """A sum with an unknown part is unknown."""
    values = list(costs)
    return None if not values or None in values else sum(value or 0 for value in values)


def _build_call_rows(ledger: Ledger, blocks: list[Block]) -> list[Row]:
    """Builds a row for each call, and appends the calls' variants to `blocks`."""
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
                **{column: count.by_source[source] for source, column in _SOURCE_COLUMNS.items()},
                "cached_tokens": call.usage.cached,
                "cache_write_tokens": call.usage.cache_write,
                "output_tokens": call.usage.output,
                "long_cache_write_tokens": call.usage.long_cache_write,
                "scale": count.scale,
                "resent_tokens": count.resent,
                "context_window": count.window,
                "cost_usd": count.cost,
                "resent_rate": count.resent_rate,
                "rest": dumps([_encode_rest(call), _encode_rest(call.usage), _encode_rest(count)]),
            }
        )
    return rows


def _split(value: msgspec.Struct, place: int, columns: tuple[str, ...]) -> Row:
    fields = msgspec.to_builtins(value)
    return {column: fields.pop(column) for column in columns} | {"place": place, "rest": dumps(fields)}


def _build_tool_rows(ledger: Ledger) -> list[Row]:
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
