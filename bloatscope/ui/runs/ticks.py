"""Which runs are ticked in the table."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from uuid import uuid4

import streamlit as st

from bloatscope.store.browsing import RunFilter


@dataclass
class Ticks:
    selection: RunFilter
    run_ids: set[str] = field(default_factory=set)
    version: str = field(default_factory=lambda: uuid4().hex)
    """Changes when the server sets the ticks. Until then the browser's are the newer."""

    @classmethod
    def of(cls, selection: RunFilter) -> Ticks:
        """Return the visitor's ticks. Another filter starts with none, so that no hidden run is acted on."""
        ticks: Ticks | None = st.session_state.get("ticks")
        if ticks is None or ticks.selection != selection:
            ticks = st.session_state["ticks"] = cls(selection)
        return ticks

    def replace(self, run_ids: Iterable[str]) -> None:
        self.run_ids, self.version = set(run_ids), uuid4().hex
