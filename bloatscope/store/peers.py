"""What other runs like a given one did."""

from __future__ import annotations

from bloatscope.store.gate import Store
from ingest.errors import Refusal

_FIELD = "CASE $tag WHEN 'model' THEN model WHEN 'format' THEN format WHEN 'outcome' THEN outcome ELSE tags[$tag] END"


def tools_called_with(store: Store, run_id: str, tag: str) -> set[str]:
    """The tools called by any run that has the same value for a tag as this run."""
    with store.reading():
        (own,) = store.rows(
            f"SELECT {_FIELD} AS value, tags FROM runs WHERE run_id = $run", {"tag": tag, "run": run_id}
        )
        if own["value"] is None:
            known = ", ".join(["run", "model", "format", *own["tags"]])
            raise Refusal(f"This run has no tag {tag!r}. The scope can be: {known}.")
        rows = store.rows(
            f"SELECT DISTINCT tool FROM stored_tools JOIN runs USING (run_id) WHERE called > 0 AND {_FIELD} = $value",
            {"tag": tag, "value": own["value"]},
        )
    return {row["tool"] for row in rows}
