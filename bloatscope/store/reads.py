"""Finds a stored run, and reads it back whole."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple, TypeVar

import msgspec

from bloatscope.analysis.facts.model import Fact
from bloatscope.analysis.findings.model import Finding
from bloatscope.analysis.pipeline import Analysis, analyse
from bloatscope.store import user
from bloatscope.store.bulk import query_among
from bloatscope.store.gate import Row, Store
from bloatscope.store.rows import RunRows, decode_options
from bloatscope.store.states import GROWN
from bloatscope.tokens.ledger import CallCount, Ledger
from bloatscope.tokens.prices import Prices
from bloatscope.tokens.sources import Source
from ingest.errors import Refusal
from ingest.jsonio import dump_strictly, loads
from ingest.model import Block, Call, Fidelity, Kind, Media, Native, Outcome, Role, Run, Seam, Usage
from ingest.options import Options, list_supplied_tools

_LISTED_MATCHES = 5
# Ids this close together are fetched as one range: DuckDB skips by range, not by list.
_RANGE_GAP = 500
_MOST_RANGES = 16
_BATCH_RUNS = 10


_Value = TypeVar("_Value", bound=msgspec.Struct)


class StoredRun(NamedTuple):
    run: Run
    options: Options
    origins: tuple[str, ...]
    revision: str


class Found(NamedTuple):
    facts: list[Fact]
    findings: list[Finding]
    dismissed: frozenset[str]


def find_run(store: Store, wanted: str, *, whole: bool = False) -> str:
    """Finds the id of the run with this id or name. Unless `whole`, a unique prefix of either will do."""
    if not wanted.strip():
        raise Refusal("A run's id or name cannot be empty.")
    matches = store.rows(
        """
        SELECT run_id, name, origin FROM stored_runs
        WHERE $wanted IN (run_id, name) OR list_contains(absorbs, $wanted)
            OR (NOT $whole AND (starts_with(run_id, $wanted) OR starts_with(name, $wanted)))
        QUALIFY rank() OVER (ORDER BY run_id = $wanted DESC, name = $wanted DESC) = 1
        ORDER BY name, run_id
        """,
        {"wanted": wanted, "whole": whole},
    )
    if not matches:
        raise Refusal(f"No run has an id or a name that {'is' if whole else 'starts with'} {wanted!r}.")
    if len(matches) > 1:
        listed = "; ".join(
            f"{row['run_id']} ({row['name']}, from {row['origin']})" for row in matches[:_LISTED_MATCHES]
        )
        raise Refusal(f"{wanted!r} fits {len(matches)} runs. Give one of their ids: {listed}")
    return str(matches[0]["run_id"])


def read_revisions(store: Store, run_ids: Collection[str] | None = None) -> dict[str, str]:
    """Reads what changes whenever a run or its analysis does, for those of the runs that are stored, or for all."""
    query = "SELECT run_id, revision FROM stored_runs"
    with store.reading() as connection:
        if run_ids is None:
            return dict(connection.execute(query).fetchall())
        return dict(query_among(connection, f"{query} WHERE run_id IN (FROM wanted)", run_ids))


def read_analysis(store: Store, run_id: str) -> Analysis:
    """Reads a run with its counts, facts and findings, by today's detectors. Labels are in the `runs` view.

    A long live run's facts and findings may not cover its latest calls yet. It is then due.
    """
    return next(read_analyses(store, [run_id]))


def read_analyses(store: Store, run_ids: Sequence[str]) -> Iterator[Analysis]:
    """Reads runs in this order. A batch takes little longer than one run, since each query scans its table."""
    for start in range(0, len(run_ids), _BATCH_RUNS):
        batch = run_ids[start : start + _BATCH_RUNS]
        with store.reading():
            fetched = {found[0]["run_id"]: found for found in _fetch(store, batch)}
            findings, facts = (
                _select_rows(store, f"stored_{table}", batch, "place") for table in ("findings", "facts")
            )
            settings = user.read_settings(store)
        for run_id in batch:
            if run_id not in fetched:
                raise _refuse_missing(run_id)
            row, call_rows, stored = fetched[run_id]
            if row["analysed_with"] not in (stamp := settings.stamp(), stamp + GROWN):
                yield analyse(stored.options.apply(stored.run), settings, user.read_notes(store, run_id).get(run_id))
                continue
            counts = row["block_tokens"], [_read_count(call) for call in call_rows]
            ledger = Ledger(stored.run, Prices(settings.prices), counts)
            yield Analysis(ledger, *_convert_found(row, facts[run_id], findings[run_id]))


def read_found(store: Store, run_id: str) -> Found:
    """Reads what a run's last analysis found, without its calls and blocks. The run must not be outdated."""
    with store.reading():
        rows, facts, findings = (
            _select_rows(store, f"stored_{table}", [run_id], order)[run_id]
            for table, order in (("runs", "run_id"), ("facts", "place"), ("findings", "place"))
        )
    return _convert_found(rows[0], facts, findings) if rows else Found([], [], frozenset())


def _convert_found(row: Row, facts: list[Row], findings: list[Row]) -> Found:
    return Found(
        [msgspec.convert(fact | loads(fact["rest"]), Fact) for fact in facts],
        [msgspec.convert(finding | loads(finding["rest"]), Finding) for finding in findings],
        frozenset(loads(row["rest"]).get("dismissed", ())),
    )


def read_run(store: Store, run_id: str) -> tuple[Run, str]:
    """Reads the run and its revision."""
    for stored in read_runs(store, [run_id]):
        return stored.run, stored.revision
    raise _refuse_missing(run_id)


def read_runs(store: Store, run_ids: Collection[str]) -> list[StoredRun]:
    """Reads those of the runs that are stored, in the order of their ids."""
    return [stored for _, _, stored in _fetch(store, run_ids)]


def rebuild_run(rows: RunRows) -> Run:
    """Rebuilds the run that these rows were made from."""
    return _read_run(rows.run, rows.tables["stored_calls"], [_read_block(block) for block in rows.blocks])


def _refuse_missing(run_id: str) -> Refusal:
    return Refusal(f"The run {run_id} is not in the store.")


def _fetch(store: Store, run_ids: Collection[str]) -> list[tuple[Row, list[Row], StoredRun]]:
    with store.reading():
        rows = [row for (row,) in _select_rows(store, "stored_runs", run_ids, "run_id").values()]
        calls = _select_rows(store, "stored_calls", run_ids, "call")
        columns = "* REPLACE (replace(hash::VARCHAR, '-', '') AS hash, replace(key::VARCHAR, '-', '') AS key)"
        parts = [
            f"SELECT {columns} FROM stored_blocks WHERE block_id BETWEEN {low} AND {high} AND block_id IN ({listed})"
            for low, high, listed in _group_ranges([block_id for row in rows for block_id in row["block_ids"]])
        ]
        block_rows = store.rows(" UNION ALL ".join(parts)) if parts else []
    blocks, found = {block["block_id"]: _read_block(block) for block in block_rows}, []
    for row in rows:
        run = _read_run(row, calls[row["run_id"]], [blocks[block_id] for block_id in row["block_ids"]])
        options = msgspec.structs.replace(decode_options(row["options"]), tools=list_supplied_tools(run))
        stored = StoredRun(run, options, tuple(row["origins"] or [run.origin]), row["revision"])
        found.append((row, calls[run.id], stored))
    return found


def _select_rows(store: Store, table: str, run_ids: Collection[str], order: str) -> dict[str, list[Row]]:
    """DuckDB skips most of a table only for a plain comparison, so several runs are first found by id alone."""
    if len(run_ids) == 1:
        rows = store.rows(f"FROM {table} WHERE run_id = ? ORDER BY {order}", list(run_ids))
    else:
        wanted, listed = """run_id IN (SELECT unnest(from_json(?, '["VARCHAR"]')))""", dump_strictly(list(run_ids))
        (span,) = store.rows(f"SELECT min(rowid), max(rowid) FROM {table} WHERE {wanted}", [listed])
        query = f"FROM {table} WHERE {wanted} AND rowid BETWEEN ? AND ? ORDER BY {order}"
        rows = store.rows(query, [listed, *span.values()])
    by_run = defaultdict(list)
    for row in rows:
        by_run[row["run_id"]].append(row)
    return by_run


def _add_rest(value: _Value, rest: Row) -> _Value:
    """Gives a value those of its fields that have no column."""
    types = _list_types(type(value))
    return msgspec.structs.replace(value, **{k: msgspec.convert(v, types[k]) for k, v in rest.items() if k in types})


@cache
def _list_types(kind: type[msgspec.Struct]) -> dict[str, object]:
    return {field.name: field.type for field in msgspec.structs.fields(kind)}


def _group_ranges(block_ids: Sequence[int]) -> list[tuple[int, int, str]]:
    ids = sorted(set(block_ids))
    gaps = sorted((ids[at] - ids[at - 1], at) for at in range(1, len(ids)) if ids[at] - ids[at - 1] > _RANGE_GAP)
    cuts = [0, *sorted(at for _, at in gaps[-_MOST_RANGES:]), len(ids)]
    groups = [ids[start:end] for start, end in pairwise(cuts) if start < end]
    return [(group[0], group[-1], f"SELECT unnest('{group}'::BIGINT[])") for group in groups]


def _read_run(row: Row, call_rows: list[Row], blocks: list[Block]) -> Run:
    run = Run(
        id=row["run_id"],
        name=row["name"],
        title=row["title"],
        format=row["format"],
        blocks=tuple(blocks[: len(row["block_tokens"])]),
        calls=tuple(_read_call(call, blocks) for call in call_rows),
        outcome=row["outcome"] and Outcome(row["outcome"]),
        score=row["score"],
        tags=row["tags"],
        origin=row["origin"],
        grows=row["grows"],
        repeats=tuple(row["repeats"]),
        absorbs=tuple(row["absorbs"]),
        retrieval_tools=tuple(row["retrieval_tools"]),
    )
    return _add_rest(run, loads(row["rest"] or "{}"))


def _read_block(row: Row) -> Block:
    native = None
    if row["native"]:
        dialect, slot, frame, *part = loads(row["native"])
        native = Native(dialect, slot, part[0] if part else row["text"], frame)
    return Block(
        kind=Kind(row["kind"]),
        role=Role(row["role"]),
        text=row["text"],
        name=row["name"],
        call_id=row["call_id"],
        error=row["error"],
        media=msgspec.convert(loads(row["media"]), tuple[Media, ...]) if row["media"] else (),
        seam=Seam(row["seam"]),
        native=native,
        key=row["key"],
        hash=row["hash"],
    )


def _read_call(row: Row, blocks: list[Block]) -> Call:
    spans, reply, variants = loads(row["layout"])
    rest, usage_rest, _ = loads(row["rest"] or "[{},{},{}]")
    usage = Usage(
        *(row[f"{part}_tokens"] for part in ("reported", "cached", "cache_write", "output", "long_cache_write"))
    )
    call = Call(
        id=row["call_id"],
        thread=row["thread"],
        model=row["model"],
        dialect=row["dialect"],
        params=loads(row["params"]),
        usage=_add_rest(usage, usage_rest),
        started_at=row["started_at"],
        seconds=row["seconds"],
        error=row["error"],
        finish_reason=row["finish_reason"],
        fidelity=Fidelity(row["fidelity"]),
        tools_known=row["tools_known"],
        gap=row["gap"],
        window=row["stated_window"],
        spans=tuple((start, end) for start, end in spans),
        reply=(reply[0], reply[1]),
        variants=tuple((position, blocks[index]) for position, index in variants),
    )
    return _add_rest(call, rest)


def _read_count(row: Row) -> CallCount:
    count = CallCount(
        estimated=row["estimated_tokens"],
        input=row["input_tokens"],
        by_source={source: row[f"{source.value}_tokens"] for source in Source},
        scale=row["scale"],
        resent=row["resent_tokens"],
        window=row["context_window"],
        cost=row["cost_usd"],
        resent_rate=row["resent_rate"],
    )
    return _add_rest(count, loads(row["rest"] or "[{}]")[-1])
