"""A replay as JSON and as text, for the command line."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from textwrap import indent

import msgspec

from bloatscope.providers.answers import Answer
from bloatscope.replay.judges import Judge, read_recorded_answer
from bloatscope.replay.plan import Plan
from bloatscope.replay.trials import ORIGINAL, TRIMMED, Trial
from bloatscope.replay.verdict import ReplayVerdict, reach_verdict
from bloatscope.text.wording import counted, money
from ingest.jsonio import JsonObject


def judge_trial(plan: Plan, trial: Trial, judge: Judge) -> ReplayVerdict:
    sides = trial.answers.get(ORIGINAL, []), trial.answers.get(TRIMMED, [])
    return reach_verdict(*sides, judge, read_recorded_answer(plan.context))


def list_problems(trial: Trial) -> list[str]:
    errors = Counter(answer.error for answers in trial.answers.values() for answer in answers if answer.error)
    found = [f"{counted(times, 'request')} failed. {error}" for error, times in errors.items()]
    return found + ([trial.stopped] if trial.stopped and trial.stopped not in errors else [])


def describe_saving(plan: Plan) -> str:
    before, after = plan.original.tokens, plan.trimmed.tokens
    if not plan.differs:
        return "Both sides are the same."
    size = f"{counted(abs(before - after), 'token')} ({abs(before - after) / max(before, 1):.1%})"
    return f"The trimmed side is {size} {'shorter' if after <= before else 'longer'}."


def describe_writing(trial: Trial) -> str:
    """What the trims' own model calls took."""
    answers = trial.written.values()
    costs = [answer.cost for answer in answers if answer.cost is not None]
    price, seconds = money(sum(costs) if costs else None), sum(answer.seconds or 0 for answer in answers)
    return f"Making the trimmed side took {counted(len(answers), 'model call')} of its own: {price}, {seconds:.1f} s."


def group_replies(answers: Sequence[Answer]) -> list[tuple[Answer, int]]:
    """Each distinct reply, with how often it came. The commonest first."""
    replies = [answer for answer in answers if answer.error is None]
    first = {answer.said: answer for answer in reversed(replies)}
    return [(first[said], times) for said, times in Counter(answer.said for answer in replies).most_common()]


def format_json(plan: Plan, trial: Trial | None, judge: Judge) -> JsonObject:
    sides = {
        name: {
            "request": side.request,
            "tokens": side.tokens,
            "cost_usd": charge.cost,
            "replies": [
                msgspec.to_builtins(answer) | {"good": None if answer.error else judge.passes(answer)}
                for answer in (trial.answers.get(name, []) if trial else [])
            ],
        }
        for name, side, charge in zip((ORIGINAL, TRIMMED), (plan.original, plan.trimmed), plan.charges, strict=True)
    }
    recorded = read_recorded_answer(plan.context)
    rest = {
        "warnings": plan.warnings,
        "recorded": {"text": recorded.text, "tool_calls": recorded.tool_calls},
        "judge": judge.spelling,
        "verdict": trial and judge_trial(plan, trial, judge),
        "trim_calls": list(trial.written.values()) if trial else [],
        "cause": {"without": trial.recipe.without, "detail": trial.conclusion} if trial and trial.conclusion else None,
        "saved": trial and trial.id,
    }
    return sides | dict(msgspec.to_builtins(rest))


def format_text(plan: Plan, trial: Trial | None, judge: Judge) -> str:
    return "\n".join(_write_lines(plan, trial, judge))


def _write_lines(plan: Plan, trial: Trial | None, judge: Judge) -> Iterator[str]:
    yield f"Call {plan.context.number} of {plan.context.run.name}. {describe_saving(plan)}"
    yield f"\n{'':10}{'Tokens (est.)':>14}{'Input cost':>15}{'Without cache':>15}"
    for name, side, charge in zip(("Original", "Trimmed"), (plan.original, plan.trimmed), plan.charges, strict=True):
        yield f"{name:10}{side.tokens:>14,}{money(charge.cost):>15}{money(charge.cost_without_cache):>15}"
    if plan.changed_by:
        yield ""
    for name, blocks in Counter(plan.changed_by.values()).items():
        yield f"{name}: {counted(blocks, 'block')} removed or changed"
    yield f"\nRecorded reply\n{indent(read_recorded_answer(plan.context).said or '(not in the log)', '  ')}"
    if trial is None:
        return
    for name in (ORIGINAL, TRIMMED):
        for answer, times in group_replies(trial.answers.get(name, [])):
            yield f"\n{name.capitalize()}, {times} × ({'good' if judge.passes(answer) else judge.fault})"
            yield indent(answer.said or "(empty)", "  ")
    if trial.written:
        yield f"\n{describe_writing(trial)}"
    if trial.conclusion:
        yield f"\n{trial.conclusion}"
    if ORIGINAL in trial.answers:
        found = judge_trial(plan, trial, judge)
        yield f"\n{found.control}\n{found.sentence}"
