"""Saved replays in a few words each, for a list or a ticket."""

from __future__ import annotations

from collections.abc import Sequence

from bloatscope.replay import stress
from bloatscope.replay.judges import make_judge, read_recorded_answer
from bloatscope.replay.trials import ORIGINAL, TRIMMED, Trial
from bloatscope.replay.verdict import reach_verdict
from bloatscope.store.demo import is_demo
from bloatscope.text.wording import counted, shortened
from bloatscope.trims.context import CallContext

_MOST_TRIALS = 6


def name_trial(trial: Trial) -> str:
    if trial.kind == "cause":
        return "Search for the cause"
    by_hand = len(trial.recipe.without) + len(trial.recipe.edits)
    changes = [*trial.recipe.trims, *([f"{counted(by_hand, 'block')} changed by hand"] if by_hand else [])]
    name = "Stress test" if trial.kind == "stress" else "Replay"
    return f"{name} with {', '.join(changes) or 'no trim'}"


def describe_outcome(trial: Trial, context: CallContext) -> str:
    """`context` is any call of the trial's run."""
    context = context.at(trial.number_in(context.run))
    judge = make_judge(trial.judge, context)
    if trial.kind == "stress":
        return stress.conclude(stress.count_versions(trial, judge))
    if ORIGINAL not in trial.answers:
        return trial.conclusion or trial.stopped or "It has no replies."
    found = reach_verdict(trial.answers[ORIGINAL], trial.answers[TRIMMED], judge, read_recorded_answer(context))
    return f"{trial.conclusion or found.control} {found.sentence}"


def write_ticket(context: CallContext, saved: Sequence[Trial], address: str) -> str:
    """What was tried on one call, with a link to each. `saved` has the newest first; `address` is the page's."""
    latest: dict[tuple[str, str], Trial] = {}
    for trial in saved:
        if trial.call_id == context.call.id:
            latest.setdefault((name_trial(trial), trial.endpoint), trial)
    invented = " (invented demo data)" if is_demo(context.run.tags) else ""
    opening = [
        f"Call {context.number} of {shortened(context.run.title or context.run.name)}{invented}",
        f"Recorded reply: {shortened(read_recorded_answer(context).said, 300) or 'not in the log'}",
    ]
    tried = (
        f"{name_trial(trial)}, on {trial.endpoint}\n{describe_outcome(trial, context)}\n{address}?saved={trial.id}"
        for trial in reversed(list(latest.values())[:_MOST_TRIALS])
    )
    return "\n\n".join(["\n".join(opening), *tried])
