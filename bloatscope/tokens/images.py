"""What an image costs, by each provider's published rule. Its bytes are never tokenized."""

from __future__ import annotations

import math
import re
from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache, partial

from ingest.model import Media

Rule = Callable[[float, float, str | None], int]
# For an image that the log only links to.
_ASSUMED_SIZE = (1024, 768)


def _count_tiles(base: int, per_tile: int, width: float, height: float, detail: str | None) -> int:
    if detail == "low":
        return base
    scale = min(1, 2048 / max(width, height), 768 / min(width, height))
    return base + per_tile * _count_cells(width * scale, height * scale, 512)


def _count_patches(most: int, longest: int, factor: float, width: float, height: float, detail: str | None) -> int:
    side = 32
    scale = min(1, (512 if detail == "low" else longest) / max(width, height))
    width, height = width * scale, height * scale
    if _count_cells(width, height, side) > most:
        # Shrunk to the budget, then a little more so that one side is a whole number of patches.
        across, down = math.sqrt(most * width / height), math.sqrt(most * height / width)
        fit = min(max(1, math.floor(across)) / across, max(1, math.floor(down)) / down)
        width, height = across * fit * side, down * fit * side
    return math.ceil(min(most, _count_cells(width, height, side)) * factor)


def _count_claude_patches(most: int, longest: int, width: float, height: float, detail: str | None) -> int:
    """Count the patches of the largest image of the same shape that fits both limits."""
    long, short = max(width, height), min(width, height)

    def cells(side: int) -> int:
        return _count_cells(side, max(1, round(side * short / long)), 28)

    return cells(bisect_right(range(1, int(min(long, longest)) + 1), most, key=cells))


def _count_gemini_tiles(width: float, height: float, detail: str | None) -> int:
    if max(width, height) <= 384:
        return 258
    return 258 * _count_cells(width, height, min(768, max(256, int(min(width, height) / 1.5))))


def _count_patches_by_detail(unstated: str, width: float, height: float, detail: str | None) -> int:
    whole = (unstated if detail in (None, "auto") else detail) == "original"
    most, longest = (10_000, 6000) if whole else (2500, 2048)
    return _count_patches(most, longest, 1.2, width, height, detail)


def _count_cells(width: float, height: float, side: int) -> int:
    return math.ceil(round(width / side, 6)) * math.ceil(round(height / side, 6))


# The first pattern found in the model's name holds.
_RULES: dict[str, Rule] = {
    r"gpt-4o-mini": partial(_count_tiles, 2833, 5667),
    r"gpt-(4\.1|5[.\d]*)-mini": partial(_count_patches, 1536, 2048, 1.62),
    r"gpt-(4\.1|5[.\d]*)-nano": partial(_count_patches, 1536, 2048, 2.46),
    r"\bo4-mini": partial(_count_patches, 1536, 2048, 1.72),
    r"\bo[13]\b": partial(_count_tiles, 75, 150),
    r"computer-use-preview": partial(_count_tiles, 65, 129),
    r"gpt-5\.[2-4]\b": partial(_count_patches_by_detail, "high"),
    r"gpt-(5\.[5-9]|[6-9])": partial(_count_patches_by_detail, "original"),
    r"gpt-5": partial(_count_tiles, 70, 140),
    r"claude-(3|(\w+-)?4(?![-.][7-9]\b))": partial(_count_claude_patches, 1568, 1568),
    r"claude": partial(_count_claude_patches, 4784, 2576),
    r"gemini-1|gemma": lambda *_: 258,
    r"gemini-2": _count_gemini_tiles,
    r"gemini": lambda *_: 1090,
}
_DEFAULT_RULE = partial(_count_tiles, 85, 170)


def count_media(media: Media, model: str | None) -> int:
    """Count an image's tokens. Sound, video and files count as zero, since the log does not show their size."""
    if not media.type.startswith("image"):
        return 0
    width, height = (media.width, media.height) if media.width and media.height else _ASSUMED_SIZE
    return _find_rule(model or "")(width, height, media.detail)


@lru_cache(maxsize=1024)
def _find_rule(model: str) -> Rule:
    return next((rule for pattern, rule in _RULES.items() if re.search(pattern, model.lower())), _DEFAULT_RULE)
