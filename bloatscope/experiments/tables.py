"""An experiment's figures: worded for reading, and plain for JSON and spreadsheets."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import msgspec

from bloatscope.cohorts.statistics import Interval
from bloatscope.experiments.results import KeptRuns, Results, Scores
from bloatscope.experiments.sentences import format_points, format_share
from bloatscope.experiments.survey import Survey
from bloatscope.text.spreadsheet import to_csv
from bloatscope.text.wording import format_compact, format_money
from ingest.jsonio import JsonObject

Table = tuple[list[str], list[list[str]]]
SCORES: dict[str, Callable[[Scores], str]] = {
    "Good replies": lambda scores: format_share(scores.good),
    "Same action": lambda scores: format_share(scores.agreement),
    "Right tool": lambda scores: format_share(scores.right_tool),
    "Valid tool calls": lambda scores: format_share(scores.well_formed),
    "Stale uses": lambda scores: f"{scores.stale_uses:,}",
    "Tokens": lambda scores: format_compact(scores.input_tokens),
    "Seconds": lambda scores: f"{scores.seconds:.1f}",
    "Cost per good reply": lambda scores: (
        format_money(scores.cost_per_good_reply) if scores.cost_per_good_reply else "–"
    ),
}


def tabulate_savings(survey: Survey, *, titles: bool = True) -> Table:
    columns = [
        "Trim",
        "Tokens saved",
        "Cost saved",
        "Likely range",
        "With no cache",
        "With a working cache",
        "Calls changed",
    ]
    rows = [
        [
            (one.title if titles else one.trim) + (" (hindsight)" if one.hindsight else ""),
            format_share(one.tokens.estimate),
            format_share(one.cost and one.cost.estimate),
            f"{format_share(one.cost.low)} to {format_share(one.cost.high)}"
            if one.cost and len(one.priced) > 1
            else "–",
            format_share(one.cost_without_cache and one.cost_without_cache.estimate),
            format_share(one.cost_with_cache and one.cost_with_cache.estimate),
            format_share(one.changed / one.calls),
            format_share(one.risk),
            f"{len(one.flagged):,} of {len(one.runs):,}",
        ]
        for one in survey.effective
    ]
    return [*columns, "Calls at risk", "Runs at risk"], rows


def tabulate_replies(results: Results, *, titles: bool = True) -> Table:
    """Write each score as “untrimmed → trimmed”."""
    rows = [
        [
            arm.title if titles else arm.trim,
            arm.result.label,
            f"{len(arm.tried):,}",
            f"{arm.broken:,} / {arm.fixed:,}",
            *(f"{worded(arm.baseline)} → {worded(arm.trimmed)}".replace("– → –", "–") for worded in SCORES.values()),
            f"{format_points(arm.difference.low)} to {format_points(arm.difference.high)}",
        ]
        for arm in results.arms
    ]
    columns = ["Trim", "Verdict", "Calls", "Broke / fixed", *SCORES, "Good replies gained, in 100"]
    if results.experiment.steps != 1:
        columns[4:4] = ["Runs that kept their actions", "Cost per such run"]
        for row, (before, after) in zip(rows, (arm.kept for arm in results.arms), strict=True):
            costs = (
                format_money(side.cost_per_kept_run) if side.cost_per_kept_run else "–" for side in (before, after)
            )
            row[4:4] = [f"{before.kept:,} → {after.kept:,} of {after.runs:,}", " → ".join(costs)]
    return columns, rows


def export_savings(survey: Survey) -> list[JsonObject]:
    return [
        {
            "trim": one.trim,
            "hindsight": one.hindsight,
            "runs": len(one.runs),
            "calls": one.calls,
            "calls_changed": one.changed,
            "calls_guarded": one.guarded,
            "runs_guarded": len(one.flagged),
            "guard_rate": one.risk,
            "tokens_saved": one.tokens_saved,
            **_export_interval("token_share_saved", one.tokens),
            "cost_saved_usd": one.dollars_saved,
            **_export_interval("cost_share_saved", one.cost),
            "cost_share_saved_without_cache": one.cost_without_cache and one.cost_without_cache.estimate,
            "cost_share_saved_with_cache": one.cost_with_cache and one.cost_with_cache.estimate,
        }
        for one in survey.savings
    ]


def export_runs(survey: Survey) -> list[JsonObject]:
    return [
        {
            "trim": one.trim,
            "run_id": run.run_id,
            "name": run.name,
            "calls": run.calls,
            "calls_changed": run.changed,
            "calls_guarded": run.guarded,
            "baseline_tokens": run.before.tokens,
            "tokens": run.after.tokens,
            "baseline_cost_usd": run.before.cost,
            "cost_usd": run.after.cost,
            "first_guarded_call": run.first_warning and run.first_warning[0],
            "first_warning": run.first_warning and run.first_warning[1].detail,
        }
        for one in survey.savings
        for run in one.runs
    ]


def export_replies(results: Results) -> list[JsonObject]:
    return [
        {
            "trim": arm.trim,
            "verdict": arm.result.value,
            "calls": len(arm.tried),
            "runs": arm.runs,
            "broken": arm.broken,
            "fixed": arm.fixed,
            **_export_interval("difference", arm.difference),
            **arm.trimmed._asdict(),
            **{f"baseline_{name}": score for name, score in arm.baseline._asdict().items()},
            **({} if results.experiment.steps == 1 else _export_kept(*arm.kept)),
        }
        for arm in results.arms
    ]


def _export_kept(baseline: KeptRuns, trimmed: KeptRuns) -> JsonObject:
    return {
        "runs_with_actions": trimmed.runs,
        "runs_kept": trimmed.kept,
        "cost_per_kept_run": trimmed.cost_per_kept_run,
        "baseline_runs_kept": baseline.kept,
        "baseline_cost_per_kept_run": baseline.cost_per_kept_run,
    }


def export_calls(results: Results) -> list[JsonObject]:
    """List every call under every trim, the broken ones first."""
    return [
        {
            "trim": trim,
            "run_id": call.run_id,
            "name": call.run_name,
            "call": call.number,
            "broken": pair.broken,
            "guard_fired": pair.warned,
            "replies": len(pair.trimmed),
            "good": sum(mark.fault is None for mark in pair.trimmed),
            "baseline_good": sum(mark.fault is None for mark in pair.baseline),
            "fault": shown.fault,
            "reply": shown.said,
            "recorded": call.recorded,
            "replay": pair.replay or None,
        }
        for trim, call, pair in results.tried
        for shown in [min(pair.trimmed, key=lambda mark: mark.fault is None)]
    ]


def export_trims(survey: Survey, results: Results | None) -> list[JsonObject]:
    """Join each trim's savings and replies in one row."""
    rows = {record["trim"]: record for record in export_savings(survey)}
    for record in export_replies(results) if results else ():
        trim = record.pop("trim")
        rows[trim] = rows.get(trim, {"trim": trim}) | {f"asked_{name}": value for name, value in record.items()}
    return list(rows.values())


def export_experiment(survey: Survey, results: Results | None) -> JsonObject:
    """Build what `--json` prints."""
    asked = results and {
        "id": results.experiment.id,
        "model": results.experiment.model,
        "complete": results.complete,
        "stopped": results.experiment.stopped,
        "spent_usd": results.experiment.spent,
        "receipt": msgspec.to_builtins(results.experiment.receipt),
        "steps": results.experiment.steps or "all",
        "trims": export_replies(results),
        "calls": export_calls(results),
    }
    chosen = survey.wanted
    calls = {"name": chosen.label if chosen.name else None, "origin": chosen.origin, "calls": chosen.calls}
    return {"set": calls, "savings": export_savings(survey), "replies": asked}


def format_csv(records: Sequence[JsonObject]) -> str:
    columns = list(dict.fromkeys(name for record in records for name in record))
    return to_csv(columns, [[record.get(name) for name in columns] for record in records])


def _export_interval(name: str, interval: Interval | None) -> JsonObject:
    return dict(zip((name, f"{name}_low", f"{name}_high"), interval or (None, None, None), strict=True))
