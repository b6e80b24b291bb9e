"""The levels at which findings start to hold."""

from __future__ import annotations

from msgspec import Struct


class Thresholds(Struct, frozen=True, omit_defaults=True):
    window_share: float = 0.7
    tool_result_share: float = 0.4
