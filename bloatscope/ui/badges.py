"""Small labels, as Markdown, that read the same on every page. None of them relies on its colour."""

from __future__ import annotations

from bloatscope.analysis.findings.model import Harm
from bloatscope.text.wording import compact, money
from bloatscope.ui.text import plain

HARM_COLOURS = {Harm.INCIDENT: "red", Harm.RISK: "orange", Harm.COST: "gray", Harm.NOTE: "blue"}
DEMO_BADGE = ":violet-badge[Invented demo data]"
OUTCOME_BADGES = {"success": ":green-badge[✓ Succeeded]", "failure": ":red-badge[✕ Failed]"}


def format_harm(harm: Harm) -> str:
    return f":{HARM_COLOURS[harm]}-badge[{harm.capitalize()}]"


def format_waste(tokens: int, cost: float | None) -> str:
    if not tokens:
        return plain(f"{money(cost)} wasted")
    return plain(f"{compact(tokens)} tokens wasted" + ("" if cost is None else f", {money(cost)}"))
