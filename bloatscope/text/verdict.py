"""What a comparison of two groups shows, in replays, experiments and cohorts."""

from __future__ import annotations

from enum import StrEnum


class Verdict(StrEnum):
    BETTER = "better"
    WORSE = "worse"
    DIFFERS = "differs"
    NO_DIFFERENCE = "no-difference-found"
    TOO_FEW = "too-few-to-tell"
    TOO_FEW_RUNS = "too-few-runs"
    NOT_REPRODUCED = "not-reproduced"
    NO_REPLIES = "no-replies"
    NOTHING_COMPARED = "nothing-compared"
    SERVER_TRUNCATED = "server-truncated"

    @property
    def label(self) -> str:
        return self.value.replace("-", " ").capitalize()
