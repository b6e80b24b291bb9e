"""Turns runs into rows for the store, with today's detectors, settings and notes."""

from __future__ import annotations

from msgspec import Struct

from bloatscope.analysis.pipeline import Analysis, Notes, analyse
from bloatscope.analysis.settings import Settings
from bloatscope.loading.identity.links import list_links
from bloatscope.loading.identity.pieces import Piece
from bloatscope.store import Store, user
from bloatscope.store.gate import Row
from bloatscope.store.reads import Found
from bloatscope.store.rows import RunRows, build_rows
from bloatscope.store.states import GROWN
from bloatscope.tokens.ledger import Ledger
from bloatscope.tokens.prices import Prices


class Analyser(Struct, frozen=True):
    """Holds all that analysis needs from the store, so that it can happen in any process."""

    settings: Settings
    notes: dict[str, Notes]
    language: bool
    stamp: str

    @classmethod
    def of(cls, store: Store, *, language: bool = True) -> Analyser:
        with store.reading():
            settings = user.read_settings(store)
            return cls(settings, user.read_notes(store), language, settings.stamp())

    def build_rows(self, piece: Piece, shared: dict[str, Row] | None = None) -> RunRows:
        analysis = analyse(piece.run, self.settings, self.notes.get(piece.run.id), language=self.language)
        rows = build_rows(analysis, piece.options, piece.origins, list_links(piece), shared)
        rows.run.update(analysed_with=self.stamp, language_pass=self.language)
        return rows

    def extend_rows(self, piece: Piece, earlier: Found) -> RunRows:
        """Counts a grown run's tokens, keeps the facts and findings that it had, and leaves it due."""
        analysis = Analysis(Ledger(piece.run, Prices(self.settings.prices)), *earlier)
        rows = build_rows(analysis, piece.options, piece.origins, list_links(piece))
        rows.run.update(analysed_with=self.stamp + GROWN, language_pass=self.language)
        return rows

    def mark_outdated(self, store: Store, batch: list[RunRows]) -> None:
        """Leaves due those of the runs whose notes changed while they were being analysed."""
        notes = user.read_notes(store)
        for rows in batch:
            if notes.get(rows.id) != self.notes.get(rows.id):
                rows.run["analysed_with"] = None
