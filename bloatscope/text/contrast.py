"""Shortens two long values so that the part in which they differ stays in view."""

from __future__ import annotations

from bloatscope.text.wording import shorten


def shorten_pair(old: str, new: str, length: int = 80) -> tuple[str, str]:
    """Put both on one line, cut to fit. What they start with alike goes first, down to a few words."""
    old, new = " ".join(old.split()), " ".join(new.split())
    pairs = enumerate(zip(old, new, strict=False))
    alike = next((at for at, (one, other) in pairs if one != other), min(len(old), len(new)))
    lead = length // 3
    if max(len(old), len(new)) > length and alike > lead and old != new:
        start = old.find(" ", alike - lead, alike) + 1 or alike - lead
        old, new = f"…{old[start:]}", f"…{new[start:]}"
    return shorten(old, length), shorten(new, length)
