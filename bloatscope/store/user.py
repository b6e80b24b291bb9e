"""What the user adds. It has its own tables, so it outlives reloads and new analyses."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import UTC, datetime

import msgspec

from bloatscope.analysis.pipeline import Dismissal, Notes
from bloatscope.analysis.settings import Settings
from bloatscope.store.bulk import insert, query_among
from bloatscope.store.gate import Connection, Store
from ingest.jsonio import Json, dumps, loads
from ingest.model import Outcome

DISMISSAL = "dismissal"
SCAN = "scan"
MARKED_FACT = "marked-fact"
_NOTES = (DISMISSAL, SCAN, MARKED_FACT)
_RUN_ID = re.compile(r"\b[0-9a-f]{16}(?:-[0-9a-f]{6})?\b")


class Saved(msgspec.Struct, frozen=True):
    id: str
    run_id: str | None
    saved_at: datetime
    body: Json


class Label(msgspec.Struct, frozen=True):
    outcome: Outcome | None = None
    score: float | None = None
    tags: dict[str, str] = {}

    def __or__(self, later: Label) -> Label:
        score = self.score if later.score is None else later.score
        return Label(later.outcome or self.outcome, score, self.tags | later.tags)


def save(store: Store, kind: str, item_id: str, body: Json, run_id: str | None = None) -> None:
    """Keeps a document, in place of any with the same kind, id and run. It is deleted with its run."""
    now = datetime.now(UTC).replace(tzinfo=None)
    with store.writing() as connection:
        forget(store, kind, item_id, run_id)
        connection.execute("INSERT INTO saved VALUES (?, ?, ?, ?, ?)", [kind, item_id, run_id, now, dumps(body)])


def forget(store: Store, kind: str, item_id: str, run_id: str | None = None) -> None:
    with store.writing() as connection:
        query = "DELETE FROM saved WHERE kind = ? AND id = ? AND run_id IS NOT DISTINCT FROM ?"
        connection.execute(query, [kind, item_id, run_id])
        if kind in _NOTES:
            connection.execute("UPDATE stored_runs SET analysed_with = NULL WHERE run_id = ?", [run_id])


def list_saved(store: Store, kind: str, *, item_id: str | None = None, run_id: str | None = None) -> list[Saved]:
    """Lists the documents of a kind, the newest first."""
    rows = store.rows(
        """
        SELECT id, run_id, saved_at, body FROM saved
        WHERE kind = $kind AND ($id IS NULL OR id = $id) AND ($run IS NULL OR run_id = $run)
        ORDER BY saved_at DESC
        """,
        {"kind": kind, "id": item_id, "run": run_id},
    )
    return [Saved(row["id"], row["run_id"], row["saved_at"], loads(row["body"])) for row in rows]


def read_settings(store: Store) -> Settings:
    found = list_saved(store, "settings")
    return msgspec.convert(found[0].body, Settings) if found else Settings()


def save_settings(store: Store, new: Settings) -> None:
    save(store, "settings", "settings", msgspec.to_builtins(new))


def read_notes(store: Store, run_id: str | None = None) -> dict[str, Notes]:
    """Reads, by run id, what bears on the analysis of one run or of all."""
    found: dict[str, dict[str, list[Saved]]] = defaultdict(lambda: defaultdict(list))
    with store.reading():
        for kind in _NOTES:
            for item in list_saved(store, kind, run_id=run_id):
                found[item.run_id or ""][kind].append(item)
    return {
        owner: Notes(
            tuple(Dismissal(item.id, **item.body) for item in items[DISMISSAL]),
            tuple(item.body for item in items[SCAN]),
            tuple(item.body for item in items[MARKED_FACT]),
        )
        for owner, items in found.items()
    }


def set_labels(store: Store, labels: Mapping[str, Label]) -> None:
    """Sets labels by run id. What a label leaves out stays as it was."""
    with store.writing() as connection:
        old = _take_labels(connection, labels)
        _put_labels(connection, {run_id: old.get(run_id, Label()) | label for run_id, label in labels.items()})


def remove_label_tags(store: Store, run_ids: Collection[str], keys: Collection[str]) -> None:
    with store.writing() as connection:
        labels = _take_labels(connection, run_ids)
        for label in labels.values():
            for key in keys:
                label.tags.pop(key, None)
        _put_labels(connection, labels)


def move_notes(store: Store, heirs: Mapping[str, str]) -> None:
    """Hands what the user added to some runs over to the runs that take their place."""
    with store.writing() as connection:
        labels: dict[str, Label] = {}
        # An heir's own label has the last word.
        taken = _take_labels(connection, {*heirs, *heirs.values()})
        for run_id, label in sorted(taken.items(), key=lambda item: item[0] not in heirs):
            heir = heirs.get(run_id, run_id)
            labels[heir] = labels.get(heir, Label()) | label
        _put_labels(connection, labels)
        # Saved sets, replays and experiments name their runs by id.
        query = """
            SELECT rowid, run_id, body FROM saved
            WHERE run_id IN (FROM wanted) OR list_has_any(regexp_extract_all(body, ?), (SELECT list(value) FROM wanted))
        """
        for row_id, run_id, body in query_among(connection, query, heirs, _RUN_ID.pattern):
            moved = _RUN_ID.sub(lambda found: heirs.get(found[0], found[0]), body)
            values = [heirs.get(run_id, run_id), moved, row_id]
            connection.execute("UPDATE saved SET run_id = ?, body = ? WHERE rowid = ?", values)
        query = "UPDATE live_records SET run_id = value ->> 1 FROM wanted WHERE run_id = (value ->> 0)"
        query_among(connection, query, map(dumps, heirs.items()))


def _take_labels(connection: Connection, run_ids: Collection[str]) -> dict[str, Label]:
    rows = query_among(connection, "DELETE FROM labels WHERE run_id IN (FROM wanted) RETURNING *", run_ids)
    return {run_id: Label(outcome and Outcome(outcome), score, tags) for run_id, outcome, score, tags in rows}


def _put_labels(connection: Connection, labels: Mapping[str, Label]) -> None:
    insert(connection, "labels", [{"run_id": run_id} | msgspec.to_builtins(label) for run_id, label in labels.items()])
