"""An experiment's figures: worded for reading, and plain for JSON and spreadsheets."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from bloatscope.cohorts.statistics import Interval
from bloatscope.experiments.results import Results, Scores
from bloatscope.experiments.sentences import percent, points
from bloatscope.experiments.survey import Survey
from bloatscope.text.spreadsheet import to_csv
from bloatscope.text.wording import compact, money
from ingest.jsonio import JsonObject

Table = tuple[list[str], list[list[str]]]
SCORES: dict[str, Callable[[Scores], str]] = {
    "Good replies": lambda scores: percent(scores.good),
    "Same action": lambda scores: percent(scores.agreement),
    "Right tool": lambda scores: percent(scores.right_tool),
    "Valid tool calls": lambda scores: percent(scores.well_formed),
    "Stale uses": lambda scores: f"{scores.stale_uses:,}",
    "Tokens": lambda scores: compact(scores.input_tokens),
    "Seconds": lambda scores: f"{scores.seconds:.1f}",
    "Cost per good reply": lambda scores: money(scores.cost_per_good_reply) if scores.cost_per_good_reply else "–",
}


def savings_table(survey: Survey, *, titles: bool = True) -> Table:
    columns = ["Trim", "Tokens saved", "Cost saved", "Likely range", "With no cache", "Calls changed"]
    rows = [
        [
            (one.title if titles else one.trim) + (" (hindsight)" if one.hindsight else ""),
            percent(one.tokens.estimate),
            percent(one.cost and one.cost.estimate),
            f"{percent(one.cost.low)} to {percent(one.cost.high)}" if one.cost and len(one.priced) > 1 else "–",
            percent(one.cost_without_cache and one.cost_without_cache.estimate),
            percent(one.changed / one.calls),
            percent(one.risk),
            f"{len(one.flagged):,} of {len(one.runs):,}",
        ]
        for one in survey.effective
    ]
    return [*columns, "Calls at risk", "Runs at risk"], rows


def replies_table(results: Results, *, titles: bool = True) -> Table:
    """Each score reads “untrimmed → trimmed”."""
    rows = [
        [
            arm.title if titles else arm.trim,
            arm.result.label,
            f"{len(arm.tried):,}",
            f"{arm.broken:,} / {arm.fixed:,}",
            *(f"{worded(arm.baseline)} → {worded(arm.trimmed)}".replace("– → –", "–") for worded in SCORES.values()),
            f"{points(arm.difference.low)} to {points(arm.difference.high)}",
        ]
        for arm in results.arms
    ]
    return ["Trim", "Verdict", "Calls", "Broke / fixed", *SCORES, "Good replies gained, in 100"], rows


def savings_records(survey: Survey) -> list[JsonObject]:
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
            **_spread("token_share_saved", one.tokens),
            "cost_saved_usd": one.dollars_saved,
            **_spread("cost_share_saved", one.cost),
            "cost_share_saved_without_cache": one.cost_without_cache and one.cost_without_cache.estimate,
        }
        for one in survey.savings
    ]


def run_records(survey: Survey) -> list[JsonObject]:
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


def replies_records(results: Results) -> list[JsonObject]:
    return [
        {
            "trim": arm.trim,
            "verdict": arm.result.value,
            "calls": len(arm.tried),
            "runs": arm.runs,
            "broken": arm.broken,
            "fixed": arm.fixed,
            **_spread("difference", arm.difference),
            **arm.trimmed._asdict(),
            **{f"baseline_{name}": score for name, score in arm.baseline._asdict().items()},
        }
        for arm in results.arms
    ]


def call_records(results: Results) -> list[JsonObject]:
    """The broken calls first."""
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


def trim_records(survey: Survey, results: Results | None) -> list[JsonObject]:
    """Both halves side by side, a row a trim."""
    rows = {record["trim"]: record for record in savings_records(survey)}
    for record in replies_records(results) if results else ():
        trim = record.pop("trim")
        rows[trim] = rows.get(trim, {"trim": trim}) | {f"asked_{name}": value for name, value in record.items()}
    return list(rows.values())


def document(survey: Survey, results: Results | None) -> JsonObject:
    """What `--json` prints."""
    asked = results and {
        "id": results.experiment.id,
        "model": results.experiment.model,
        "complete": results.complete,
        "stopped": results.experiment.stopped,
        "spent_usd": results.experiment.spent,
        "trims": replies_records(results),
        "calls": call_records(results),
    }
    chosen = survey.wanted
    calls = {"name": chosen.label if chosen.name else None, "origin": chosen.origin, "calls": chosen.calls}
    return {"set": calls, "savings": savings_records(survey), "replies": asked}


def as_csv(records: Sequence[JsonObject]) -> str:
    columns = list(dict.fromkeys(name for record in records for name in record))
    return to_csv(columns, [[record.get(name) for name in columns] for record in records])


def _spread(name: str, interval: Interval | None) -> JsonObject:
    return dict(zip((name, f"{name}_low", f"{name}_high"), interval or (None, None, None), strict=True))
