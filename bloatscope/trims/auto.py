"""The policy that needs no tuning."""

from __future__ import annotations

from bloatscope.trims.base import Trim
from bloatscope.trims.cache_markers import CacheMarkers
from bloatscope.trims.history import History
from bloatscope.trims.mask_in_steps import MaskInSteps
from bloatscope.trims.parts import Part
from bloatscope.trims.shrink_results import ShrinkResults


class Auto(Trim, frozen=True):
    NAME = "auto"
    TITLE = "Save automatically"
    SUMMARY = "Shrinks results, masks old ones in steps and asks for the cache. Instructions and the user's words stay."

    def apply(self, parts: list[Part], history: History) -> list[Part]:
        for trim in (ShrinkResults(), MaskInSteps(), CacheMarkers()):
            parts = trim.apply(parts, history)
        return parts
