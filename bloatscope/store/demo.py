"""Tells the demo's runs from the user's own."""

from __future__ import annotations

from collections.abc import Mapping

from bloatscope.store.gate import Store

DEMO_TAG, DEMO_VALUE = "demo", "invented"
IS_DEMO = f"(tags['{DEMO_TAG}'] IS NOT DISTINCT FROM '{DEMO_VALUE}')"


def list_demo_runs(store: Store) -> list[str]:
    return [row["run_id"] for row in store.rows(f"SELECT run_id FROM stored_runs WHERE {IS_DEMO}")]


def is_demo(tags: Mapping[str, str]) -> bool:
    return tags.get(DEMO_TAG) == DEMO_VALUE
