"""Saved replays in a few words each, for a list or a ticket."""

from __future__ import annotations

from collections.abc import Sequence
from urllib.parse import urlencode

from bloatscope.replay import stress, summary
from bloatscope.replay.cause import state_conclusion
from bloatscope.replay.judges import Judge, read_recorded_answer
from bloatscope.replay.trials import Trial
from bloatscope.store.demo import is_demo
from bloatscope.text.wording import format_count, shorten
from bloatscope.trims.context import CallContext
from ingest.redaction import QuoteRedactor, mask_credentials

_MOST_TRIALS = 6


def name_trial(trial: Trial) -> str:
    if trial.kind == "cause":
        return "Search for the cause"
    by_hand = len(trial.recipe.without) + len(trial.recipe.edits)
    changes = [*trial.recipe.trims, *([f"{format_count(by_hand, 'block')} changed by hand"] if by_hand else [])]
    name = "Stress test" if trial.kind == "stress" else "Replay"
    length = {1: "", None: ", carried on to the end"}.get(trial.steps, f", carried on for {trial.steps} steps")
    return f"{name} with {', '.join(changes) or 'no trim'}{length}"


def describe_outcome(trial: Trial, context: CallContext, spelling: str | None = None) -> str:
    """`context` is any call of the trial's run, and `spelling` a judge in place of the trial's own."""
    judge = Judge(spelling or trial.judge, context.at(trial.find_number(context.run)), trial.steps, trial.rulings)
    ending = trial.stopped or (None if trial.finished else summary.UNFINISHED)
    if trial.kind == "stress":
        sentences = [stress.conclude(trial, judge)]
    elif summary.has_sides(trial):
        found = summary.judge_trial(trial, judge)
        sentences = [state_conclusion(trial, judge) or found.control, found.sentence]
    else:
        sentences = [trial.conclusion]
    return " ".join(filter(None, [ending, *sentences])) or "It has no replies."


def link_trial(address: str, trial: Trial, judge: str) -> str:
    return f"{address}?{urlencode({'saved': trial.id} | ({} if judge == trial.judge else {'judge': judge}))}"


def write_ticket(context: CallContext, shown: Trial, judge: str, saved: Sequence[Trial], address: str) -> str:
    """List what was tried on one call, ending with the result on screen. Credentials are masked."""
    latest = {(name_trial(shown), shown.endpoint): (shown, judge)}
    for trial in saved:
        if trial.call_id == context.call.id:
            latest.setdefault((name_trial(trial), trial.endpoint), (trial, trial.judge))
    run, recorded = context.run, mask_credentials(read_recorded_answer(context).said)
    invented = " (invented demo data)" if is_demo(run.tags) else ""
    opening = [
        f"Call {context.number} of {shorten(mask_credentials(run.title or run.name))}{invented}",
        f"Recorded reply: {shorten(recorded, 300) or 'not in the log'}",
    ]
    tried = (
        f"{name_trial(trial)}, on {trial.endpoint}\n{describe_outcome(trial, context, spelling)}\n"
        + link_trial(address, trial, mask_credentials(spelling))
        for trial, spelling in reversed(list(latest.values())[:_MOST_TRIALS])
    )
    return QuoteRedactor(run).text("\n\n".join(["\n".join(opening), *tried]))
