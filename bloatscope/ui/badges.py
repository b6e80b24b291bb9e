"""Small labels, as Markdown, that read the same on every page. None of them relies on its colour."""

from __future__ import annotations

from bloatscope.analysis.findings.model import Harm
from bloatscope.text.wording import format_compact, format_money
from bloatscope.ui.text import escape_markdown

HARM_COLOURS = {Harm.INCIDENT: "red", Harm.RISK: "orange", Harm.COST: "gray", Harm.NOTE: "blue"}
DEMO_BADGE = ":violet-badge[Invented demo data]"
OUTCOME_BADGES = {"success": ":green-badge[✓ Succeeded]", "failure": ":red-badge[✕ Failed]"}


def format_harm(harm: Harm) -> str:
    return f":{HARM_COLOURS[harm]}-badge[{harm.capitalize()}]"


def format_waste(tokens: int, cost: float | None) -> str:
    if not tokens:
        return escape_markdown(f"{format_money(cost)} wasted")
    return escape_markdown(
        f"{format_compact(tokens)} tokens wasted" + ("" if cost is None else f", {format_money(cost)}")
    )
