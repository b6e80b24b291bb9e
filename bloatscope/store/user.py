"""What the user adds. It has its own tables, so it outlives reloads and new analyses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime

import msgspec

from bloatscope.analysis.pipeline import Notes
from bloatscope.analysis.settings import Settings
from bloatscope.store.bulk import insert
from bloatscope.store.gate import Store
from ingest.jsonio import Json, dumps, loads
from ingest.model import Outcome

DISMISSAL = "dismissal"
SCAN = "scan"


class Saved(msgspec.Struct, frozen=True):
    id: str
    run_id: str | None
    saved_at: datetime
    body: Json


class Label(msgspec.Struct, frozen=True):
    outcome: Outcome | None = None
    score: float | None = None
    tags: dict[str, str] = {}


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


def saved(store: Store, kind: str, *, item_id: str | None = None, run_id: str | None = None) -> list[Saved]:
    """The newest first."""
    rows = store.rows(
        """
        SELECT id, run_id, saved_at, body FROM saved
        WHERE kind = $kind AND ($id IS NULL OR id = $id) AND ($run IS NULL OR run_id = $run)
        ORDER BY saved_at DESC
        """,
        {"kind": kind, "id": item_id, "run": run_id},
    )
    return [Saved(row["id"], row["run_id"], row["saved_at"], loads(row["body"])) for row in rows]


def settings(store: Store) -> Settings:
    found = saved(store, "settings")
    return msgspec.convert(found[0].body, Settings) if found else Settings()


def save_settings(store: Store, new: Settings) -> None:
    save(store, "settings", "settings", msgspec.to_builtins(new))


def notes(store: Store) -> dict[str, Notes]:
    """By run id, for the runs that have any."""
    found: dict[str, dict[str, list[Saved]]] = defaultdict(lambda: defaultdict(list))
    with store.reading():
        for kind in (DISMISSAL, SCAN):
            for item in saved(store, kind):
                found[item.run_id or ""][kind].append(item)
    return {
        run_id: Notes(frozenset(item.id for item in items[DISMISSAL]), tuple(item.body for item in items[SCAN]))
        for run_id, items in found.items()
    }


def set_labels(store: Store, labels: Mapping[str, Label]) -> None:
    """By run id. What a label leaves out stays as it was."""
    with store.writing() as connection:
        merged = {row["run_id"]: row for row in store.rows("SELECT * FROM labels")}
        for run_id, label in labels.items():
            old = merged.get(run_id, {"outcome": None, "score": None, "tags": {}})
            merged[run_id] = {
                "run_id": run_id,
                "outcome": label.outcome.value if label.outcome else old["outcome"],
                "score": old["score"] if label.score is None else label.score,
                "tags": old["tags"] | label.tags,
            }
        connection.execute("DELETE FROM labels")
        insert(connection, "labels", list(merged.values()))
