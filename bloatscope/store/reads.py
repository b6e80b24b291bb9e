"""Finds a stored run, and reads it back whole."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import pairwise

import msgspec

from bloatscope.analysis.facts.model import Fact
from bloatscope.analysis.findings.model import Finding
from bloatscope.analysis.pipeline import Analysis
from bloatscope.store import user
from bloatscope.store.gate import Row, Store
from bloatscope.store.rows import RunRows
from bloatscope.tokens.ledger import CallCount, Ledger
from bloatscope.tokens.prices import Prices
from bloatscope.tokens.sources import Source
from ingest.errors import Refusal
from ingest.jsonio import loads
from ingest.model import Block, Call, Fidelity, Kind, Media, Native, Outcome, Role, Run, Seam, Usage

_LISTED_MATCHES = 5
# Ids this close together are fetched as one range: DuckDB skips by range, not by list.
_RANGE_GAP = 500
_MOST_RANGES = 16


def find_run(store: Store, wanted: str) -> str:
    """The id of the run with this id or name, or a unique prefix of either."""
    matches = store.rows(
        """
        SELECT run_id, name, origin FROM stored_runs
        WHERE starts_with(run_id, $wanted) OR starts_with(name, $wanted)
        QUALIFY rank() OVER (ORDER BY run_id = $wanted DESC, name = $wanted DESC) = 1
        ORDER BY name, run_id
        """,
        {"wanted": wanted},
    )
    if not matches:
        raise Refusal(f"No run has an id or a name that starts with {wanted!r}.")
    if len(matches) > 1:
        listed = "; ".join(
            f"{row['run_id']} ({row['name']}, from {row['origin']})" for row in matches[:_LISTED_MATCHES]
        )
        raise Refusal(f"{wanted!r} fits {len(matches)} runs. Give one of their ids: {listed}")
    return str(matches[0]["run_id"])


def revisions(store: Store, run_ids: Collection[str] | None = None) -> dict[str, str]:
    """Of those runs that are stored, or of all."""
    if run_ids is not None and len(run_ids) == 1:
        rows = store.rows("SELECT run_id, revision FROM stored_runs WHERE run_id = ?", list(run_ids))
    else:
        rows = store.rows("SELECT run_id, revision FROM stored_runs")
    wanted = None if run_ids is None else set(run_ids)
    return {row["run_id"]: row["revision"] for row in rows if wanted is None or row["run_id"] in wanted}


def read_analysis(store: Store, run_id: str) -> Analysis:
    """The run as it was loaded, with its stored counts, facts and findings. Labels are in the `runs` view."""
    with store.reading():
        row, call_rows, block_rows = _fetch(store, run_id)
        findings = store.rows("SELECT * FROM stored_findings WHERE run_id = ? ORDER BY place", [run_id])
        facts = store.rows("SELECT * FROM stored_facts WHERE run_id = ? ORDER BY place", [run_id])
        prices = Prices(user.settings(store).prices)
    run = _run(row, call_rows, block_rows)
    return Analysis(
        Ledger(run, prices, (row["block_tokens"], [_count(call) for call in call_rows])),
        [msgspec.convert(fact | loads(fact["rest"]), Fact) for fact in facts],
        [msgspec.convert(finding | loads(finding["rest"]), Finding) for finding in findings],
    )


def read_run(store: Store, run_id: str) -> tuple[Run, str]:
    """The run and its revision."""
    row, call_rows, block_rows = _fetch(store, run_id)
    return _run(row, call_rows, block_rows), row["revision"]


def unstored_run(rows: RunRows) -> Run:
    """The run that these rows were made from."""
    block_ids = [block["hash"] for block in rows.blocks]
    block_rows = [block | {"block_id": block["hash"]} for block in rows.blocks]
    return _run(rows.run | {"block_ids": block_ids}, rows.tables["stored_calls"], block_rows)


def _fetch(store: Store, run_id: str) -> tuple[Row, list[Row], list[Row]]:
    with store.reading():
        found = store.rows("SELECT * FROM stored_runs WHERE run_id = ?", [run_id])
        if not found:
            raise Refusal(f"The run {run_id} is not in the store.")
        calls = store.rows("SELECT * FROM stored_calls WHERE run_id = ? ORDER BY call", [run_id])
        columns = "* REPLACE (replace(hash::VARCHAR, '-', '') AS hash, replace(key::VARCHAR, '-', '') AS key)"
        parts = [
            f"SELECT {columns} FROM stored_blocks WHERE block_id BETWEEN {low} AND {high} AND block_id IN ({listed})"
            for low, high, listed in _ranges(found[0]["block_ids"])
        ]
        return found[0], calls, store.rows(" UNION ALL ".join(parts)) if parts else []


def _ranges(block_ids: Sequence[int]) -> list[tuple[int, int, str]]:
    ids = sorted(set(block_ids))
    gaps = sorted((ids[at] - ids[at - 1], at) for at in range(1, len(ids)) if ids[at] - ids[at - 1] > _RANGE_GAP)
    cuts = [0, *sorted(at for _, at in gaps[-_MOST_RANGES:]), len(ids)]
    groups = [ids[start:end] for start, end in pairwise(cuts) if start < end]
    return [(group[0], group[-1], f"SELECT unnest('{group}'::BIGINT[])") for group in groups]


def _run(row: Row, call_rows: list[Row], block_rows: list[Row]) -> Run:
    by_id = {block["block_id"]: _block(block) for block in block_rows}
    blocks = [by_id[block_id] for block_id in row["block_ids"]]
    return Run(
        id=row["run_id"],
        name=row["name"],
        title=row["title"],
        format=row["format"],
        blocks=tuple(blocks[: len(row["block_tokens"])]),
        calls=tuple(_call(call, blocks) for call in call_rows),
        outcome=row["outcome"] and Outcome(row["outcome"]),
        score=row["score"],
        tags=row["tags"],
        origin=row["origin"],
        grows=row["grows"],
        repeats=tuple(row["repeats"]),
        absorbs=tuple(row["absorbs"]),
        retrieval_tools=tuple(row["retrieval_tools"]),
    )


def _block(row: Row) -> Block:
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


def _call(row: Row, blocks: list[Block]) -> Call:
    spans, reply, variants = loads(row["layout"])
    return Call(
        id=row["call_id"],
        thread=row["thread"],
        model=row["model"],
        dialect=row["dialect"],
        params=loads(row["params"]),
        usage=Usage(
            *(row[f"{part}_tokens"] for part in ("reported", "cached", "cache_write", "output", "long_cache_write"))
        ),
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


def _count(row: Row) -> CallCount:
    return CallCount(
        estimated=row["estimated_tokens"],
        input=row["input_tokens"],
        by_source={source: row[f"{source.value}_tokens"] for source in Source},
        scale=row["scale"],
        resent=row["resent_tokens"],
        window=row["context_window"],
        cost=row["cost_usd"],
        resent_rate=row["resent_rate"],
    )
