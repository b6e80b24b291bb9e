"""Carries a run's masks to all else that the store holds of it: replies, dismissals, labels and raw live spans."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from bloatscope.store.bulk import query_among
from bloatscope.store.gate import Connection, Store
from bloatscope.store.rows import RunRows, decode_options, encode_options
from ingest.jsonio import Json, dumps, loads
from ingest.options import Options
from ingest.redaction import MASK, Redactor, mask

# Masking one of these would part a document from what it belongs to.
_IDS = frozenset(("id", "type", "trace", "parent", "span", "run_id", "call_id"))
_SHORTEST_SECRET = 8
_SMALLEST_SECRET_NUMBER = 10**9
_DOCUMENTS = (
    ("saved", "body", "?"),
    ("live_records", "body", "?"),
    ("labels", "tags", "?::JSON::MAP(VARCHAR, VARCHAR)"),
)


def mask_notes(connection: Connection, batch: Sequence[RunRows]) -> bool:
    """Masks what was added to these runs, and tells whether anything changed."""
    known = {rows.id: {found for block in rows.blocks for found in MASK.findall(block["text"])} for rows in batch}
    return mask_documents(connection, {rows.id: rows.masks for rows in batch if rows.masks}, known)


def mask_documents(connection: Connection, masks: Mapping[str, Options], known: Mapping[str, Collection[str]]) -> bool:
    """Masks the documents of the runs, and tells whether any changed. `known` has the masks in each run."""
    changed = False
    for table, column, value in _DOCUMENTS:
        query = f"SELECT rowid, run_id, {column} FROM {table} WHERE run_id IN (FROM wanted)"
        for row_id, run_id, stored in query_among(connection, query, masks):
            document = loads(stored) if isinstance(stored, str) else stored
            masked = _mask_values(document, "", masks[run_id].build_redactor(document), known.get(run_id, ()))
            if dumps(masked) != dumps(document):
                connection.execute(f"UPDATE {table} SET {column} = {value} WHERE rowid = ?", [dumps(masked), row_id])
                changed = True
    return changed


def read_masks(store: Store, run_ids: Collection[str]) -> dict[str, Options]:
    with store.reading() as connection:
        rows = query_among(connection, "SELECT run_id, options FROM stored_runs WHERE run_id IN (FROM wanted)", run_ids)
    return {run_id: masks for run_id, options in rows if (masks := decode_options(options).masks)}


def order_masks(store: Store, run_ids: Collection[str], masks: Options) -> None:
    """Adds masks to the runs' options, and makes them due. Whoever next brings them up to date applies the masks."""
    with store.writing() as connection:
        query = "SELECT options, list(run_id) FROM stored_runs WHERE run_id IN (FROM wanted) GROUP BY options"
        for stored, ids in query_among(connection, query, run_ids):
            if (options := encode_options(decode_options(stored) | masks)) != stored:
                query = """
                    UPDATE stored_runs SET options = ?, analysed_with = NULL, revision = revision || '*'
                    WHERE run_id IN (FROM wanted)
                """
                query_among(connection, query, ids, options)


def _mask_values(value: Json, field: str, redactor: Redactor, known: Collection[str]) -> Json:
    """Leaves names, ids and counts alone, so that the document still has its shape."""
    if isinstance(value, dict):
        return {
            key if key.isidentifier() or key.isdigit() else redactor.text(key): _mask_values(item, key, redactor, known)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_mask_values(item, field, redactor, known) for item in value]
    if field in _IDS or (type(value) is int and value < _SMALLEST_SECRET_NUMBER):
        return value
    # A quoted secret lacks the words around it by which it was known.
    if isinstance(value, str) and len(value) >= _SHORTEST_SECRET and " " not in value and mask(value) in known:
        return mask(value)
    return redactor.json(value, field)
