"""Numbers and names as people read them, the same on pages and in the terminal."""

from __future__ import annotations


def format_count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def format_compact(number: float) -> str:
    """Writes 2,425,565 as 2.4M, and a number below ten thousand in full."""
    for size, suffix in ((1e9, "B"), (1e6, "M")):
        if abs(number) >= size * 0.9995:
            return f"{number / size:.1f}".removesuffix(".0") + suffix
    return f"{number / 1e3:.0f}k" if abs(number) >= 1e4 else f"{number:,.0f}"


def format_percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def format_money(dollars: float | None) -> str:
    if dollars is None:
        return "price unknown"
    if 0 < abs(dollars) < 0.0001:
        return "<$0.0001"
    return f"${dollars:,.2f}" if abs(dollars) >= 0.1 or not dollars else f"${dollars:.4f}"


def shorten(text: str, length: int = 80) -> str:
    """Puts text on one line, cut to fit."""
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length and len(text) <= length * 4 else line[: length - 1].rstrip() + "…"


def quote_text(text: str, length: int = 80) -> str:
    return f"“{shorten(text, length)}”"


def format_list(items: list[str], most: int = 3) -> str:
    """Joins items as `a, b and c`, or `a, b, c and 4 more`."""
    shown = items if len(items) <= most else [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))
