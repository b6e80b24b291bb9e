"""Several trims that are tried as one, spelled `first & second`."""

from __future__ import annotations

from bloatscope.trims.base import Trim
from bloatscope.trims.history import History
from bloatscope.trims.parts import Part
from bloatscope.trims.repair import drop_unpaired
from ingest.errors import Refusal


class Combination(Trim, frozen=True):
    NAME = "combination"
    TITLE = "Combination"
    SUMMARY = "Applies several trims together, as a policy does."

    trims: tuple[Trim, ...]

    def __post_init__(self) -> None:
        for trim in self.trims:
            if trim.hindsight or trim.NEEDS_MODEL:
                raise Refusal(f"{trim} needs {'hindsight' if trim.hindsight else 'a model'}, so & cannot join it.")

    def apply(self, parts: list[Part], history: History) -> list[Part]:
        for trim in self.trims:
            parts = drop_unpaired(trim.apply(parts, history))
        return parts

    def __str__(self) -> str:
        return " & ".join(map(str, self.trims))
