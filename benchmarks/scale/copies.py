"""The stores that pages are timed on. They are copies, since the app writes to them."""

from __future__ import annotations

import random
import shutil
from pathlib import Path

from benchmarks.scale.bench import Bench
from bloatscope.store import Store, user
from bloatscope.store.gate import Connection

_SECONDS_A_RUN = 600
_NEW_ID = "md5(run_id || $copy)[:16] AS run_id"


def copy_store(bench: Bench, runs: int) -> tuple[Store, str]:
    """Returns a store of this many runs, and where they are from. Above the base size, no load is made for it."""
    source, origin = bench.folder / f"rotated-{runs}.duckdb", "loaded"
    if not source.exists():
        log = bench.log("calls", min(runs, bench.runs))
        if not (source := log.with_suffix(".duckdb")).exists():
            bench.first_load(log, repeats=1)
        if runs > bench.runs:
            small, source = source, bench.folder / f"multiplied-{runs}.duckdb"
            origin = f"{bench.runs:,} loaded and multiplied in SQL"
            if not source.exists():
                _multiply_runs(small, source, runs // bench.runs)
    target = bench.folder / f"browsed-{runs}.duckdb"
    target.with_suffix(".duckdb.wal").unlink(missing_ok=True)
    store = Store(shutil.copy(source, target))
    # The app would otherwise spend hours on the language pass, and the store would never be idle.
    with store.writing() as connection:
        stamp = user.read_settings(store).stamp()
        connection.execute("UPDATE stored_runs SET analysed_with = ?, language_pass = true", [stamp])
    return store, origin


def _multiply_runs(source: Path, target: Path, times: int) -> None:
    """Each copy of a run has its own id, name, time and texts. Blocks that several runs share stay shared."""
    store = Store(draft := Path(shutil.copy(source, target.with_suffix(".draft"))))
    (size,) = store.rows(
        "SELECT count(*) AS runs, (SELECT max(block_id) FROM stored_blocks) AS blocks FROM stored_runs"
    )
    with store.writing() as connection:
        connection.execute(
            """
            CREATE TEMP TABLE own AS
            SELECT block_id FROM (SELECT run_id, unnest(block_ids) AS block_id FROM stored_runs)
            GROUP BY block_id HAVING count(DISTINCT run_id) = 1;
            CREATE TEMP TABLE shifts AS
            SELECT run_id, list((own.block_id IS NOT NULL)::INTEGER ORDER BY place) AS shifted
            FROM (FROM stored_runs SELECT run_id, unnest(block_ids) block_id, generate_subscripts(block_ids, 1) place)
            LEFT JOIN own USING (block_id) GROUP BY run_id;
            CREATE TEMP TABLE first_blocks AS FROM stored_blocks SEMI JOIN own USING (block_id) ORDER BY block_id;
            CREATE TEMP TABLE first_runs AS FROM stored_runs JOIN shifts USING (run_id) ORDER BY stored_runs.rowid
            """
        )
        for table in ("calls", "findings", "facts", "tools"):
            connection.execute(f"CREATE TEMP TABLE first_{table} AS FROM stored_{table}")
        for copy in range(1, times):
            _add_copy(connection, copy, copy * size["runs"], copy * size["blocks"])
    draft.rename(target)


def _add_copy(connection: Connection, copy: int, runs_before: int, blocks_before: int) -> None:
    digits = "".join(random.Random(copy).sample("123456789", 9))
    seconds = runs_before * _SECONDS_A_RUN
    statements = [
        f"""
        INSERT INTO stored_blocks SELECT * REPLACE (
            block_id + {blocks_before} AS block_id, md5(hash::VARCHAR || $copy)::UUID AS hash,
            md5(key::VARCHAR || $copy)::UUID AS key,
            translate(text, '123456789', '{digits}') || if(kind = 'text', ' [copy ' || $copy || ']', '') AS text
        ) FROM first_blocks
        """,
        f"""
        INSERT INTO stored_runs SELECT * EXCLUDE (shifted) REPLACE (
            {_NEW_ID}, md5(revision || $copy) AS revision, 'run-' || (name[5:]::INTEGER + {runs_before}) AS name,
            started_at + INTERVAL {seconds} SECOND AS started_at, loaded_at + INTERVAL {copy} SECOND AS loaded_at,
            [id + shifted[place] * {blocks_before} FOR id, place IN block_ids] AS block_ids,
            [xor(key, {copy}) FOR key IN offered] AS offered, [xor(key, {copy}) FOR key IN sought] AS sought
        ) FROM first_runs
        """,
        f"INSERT INTO stored_calls SELECT * REPLACE ({_NEW_ID}, started_at + {seconds} AS started_at) FROM first_calls",
        *(
            f"INSERT INTO stored_{table} SELECT * REPLACE ({_NEW_ID}) FROM first_{table}"
            for table in ("findings", "facts", "tools")
        ),
    ]
    for statement in statements:
        connection.execute(statement, {"copy": str(copy)})
