"""Writes the savings plan as one page for someone who does not use Bloatscope."""

from __future__ import annotations

from bloatscope.experiments.plan.report import LIMIT, PlanReport, write_policy
from bloatscope.views.report.html import render_template


def render_plan(plan: PlanReport) -> str:
    return render_template("plan.html", plan=plan, limit=LIMIT, write_policy=write_policy)
