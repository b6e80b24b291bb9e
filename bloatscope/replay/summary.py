"""A replay in sentences for the page, and as JSON and text for the command line."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from textwrap import indent
from typing import TypeVar

import msgspec

from bloatscope.providers.answers import Answer
from bloatscope.replay.cause import state_conclusion
from bloatscope.replay.judges import Judge, Judged
from bloatscope.replay.plan import Plan
from bloatscope.replay.recording import Ending, Trajectory
from bloatscope.replay.trials import ORIGINAL, SIDES, TRIMMED, Trial
from bloatscope.replay.verdict import ReplayVerdict, compares_nothing, find_truncation, reach_verdict
from bloatscope.text.wording import format_count, format_money, shorten
from bloatscope.trims.context import CallContext, Caution
from ingest.jsonio import JsonObject

UNFINISHED = "It is not finished: Bloatscope was stopped part-way, or is still running it elsewhere."
NOT_JUDGED, NOT_COMPARED = "not judged", "words, not compared"
_Reply = TypeVar("_Reply", bound=Judged)


def has_sides(trial: Trial) -> bool:
    return ORIGINAL in (trial.answers or trial.paths)


def judge_trial(trial: Trial, judge: Judge) -> ReplayVerdict:
    return reach_verdict(trial.list_judged(ORIGINAL, judge), trial.list_judged(TRIMMED, judge), judge)


def list_problems(trial: Trial) -> list[str]:
    errors = Counter(answer.error for answer in (*trial.replies, *trial.rulings.values()) if answer.error)
    found = [f"{format_count(times, 'request')} failed. {error}" for error, times in errors.items()]
    found += [trial.stopped] if trial.stopped and trial.stopped not in errors else []
    return found + ([] if trial.finished else [UNFINISHED])


def list_late_warnings(trial: Trial | None) -> list[Caution]:
    """List the warnings that only the replies can give."""
    truncation = trial and find_truncation(trial.replies)
    return [Caution("server-truncated", truncation)] if truncation else []


def describe_saving(plan: Plan) -> str:
    before, after = plan.original.tokens, plan.trimmed.tokens
    if not plan.differs:
        return "Both sides are the same."
    size = f"{format_count(abs(before - after), 'token')} ({abs(before - after) / max(before, 1):.1%})"
    return f"The trimmed side is {size} {'shorter' if after <= before else 'longer'}."


def describe_writing(trial: Trial) -> str:
    """Say what the trims' own model calls took."""
    answers = list(trial.written.values())
    price, seconds = format_money(add_costs(answers)), sum(answer.seconds or 0 for answer in answers)
    return (
        f"Making the trimmed side took {format_count(len(answers), 'model call')} of its own: {price}, {seconds:.1f} s."
    )


def add_costs(answers: Sequence[Answer]) -> float | None:
    costs = [answer.cost for answer in answers if answer.cost is not None]
    return sum(costs) if costs else None


def measure_path(path: Trajectory, context: CallContext | None = None) -> tuple[int, float | None]:
    """Add up a path's tokens, input and output, and its cost. With a context, the path is the recorded one."""
    if context is None:
        return sum(answer.tokens for answer in path.answers), add_costs(path.answers)
    counts = [context.ledger.count(step.number) for step in path.steps]
    output = sum(context.run.call(step.number).usage.output or 0 for step in path.steps)
    costs = [count.cost for count in counts if count.cost is not None]
    return sum(count.input for count in counts) + output, sum(costs) if len(costs) == len(counts) else None


def describe_path(path: Trajectory, context: CallContext | None = None) -> str:
    tokens, cost = measure_path(path, context)
    figures = [format_count(len(path.steps), "step"), format_count(len(path.tool_calls), "tool call")]
    figures += [format_count(tokens, "token")] if tokens else []
    return ", ".join(figures + ([] if cost is None else [format_money(cost)]))


def describe_departure(path: Trajectory, judge: Judge) -> str:
    step = path.find_departure(judge.recorded)
    return f"First departs from the recorded tool calls at step {step}." if step else "Makes the recorded tool calls."


def label_reply(judged: Judged, judge: Judge) -> str:
    if not judge.can_judge(judged) or judged.truncation:
        return NOT_JUDGED
    fault = judge.find_fault(judged)
    return NOT_COMPARED if compares_nothing([judged], judge) and fault in (None, judge.fault) else fault or "good"


def group_replies(replies: Sequence[_Reply]) -> list[tuple[_Reply, int]]:
    """List each distinct reply with how often it came, the commonest first."""
    groups: dict[object, list[_Reply]] = {}
    for reply in replies:
        if isinstance(reply, Trajectory):
            groups.setdefault((reply.said, reply.ending), []).append(reply)
        elif not reply.error:
            groups.setdefault((reply.said, reply.defect), []).append(reply)
    return sorted(((group[0], len(group)) for group in groups.values()), key=lambda item: -item[1])


def format_json(plan: Plan, trial: Trial | None, judge: Judge) -> JsonObject:
    document: JsonObject = {}
    for name, side, charge in zip(SIDES, (plan.original, plan.trimmed), plan.charges, strict=True):
        judged = trial.list_judged(name, judge) if trial else []
        replies = [_export_answer(one if isinstance(one, Answer) else one.answers[0]) for one in judged]
        marks = [
            {"good": None if label_reply(one, judge) in (NOT_JUDGED, NOT_COMPARED) else judge.passes(one)}
            for one in judged
        ]
        document[name] = {"request": side.request, "tokens": side.tokens, "cost_usd": charge.cost}
        document[name]["replies"] = [reply | mark for reply, mark in zip(replies, marks, strict=True)]
        if judge.recording.steps != 1:
            paths = (_export_path(one, judge) for one in judged if isinstance(one, Trajectory))
            document[name]["paths"] = [path | mark for path, mark in zip(paths, marks, strict=True)]
    recorded = [{"text": answer.text, "tool_calls": answer.tool_calls} for answer in judge.recorded.answers]
    conclusion = trial and state_conclusion(trial, judge)
    document |= {
        "warnings": [*plan.warnings, *list_late_warnings(trial)],
        "recorded": recorded[0] | ({} if judge.recording.steps == 1 else {"steps": recorded}),
        "judge": judge.spelling,
        "verdict": trial and judge_trial(trial, judge),
        "trim_calls": list(map(_export_answer, trial.written.values())) if trial else [],
        "cause": {"without": trial.recipe.without, "detail": conclusion} if trial and conclusion else None,
        "receipt": trial and trial.sent,
        "saved": trial and trial.id,
    }
    return dict(msgspec.to_builtins(document))


def _export_answer(answer: Answer) -> JsonObject:
    return {key: value for key, value in msgspec.structs.asdict(answer).items() if key != "blocks"}


def _export_path(path: Trajectory, judge: Judge) -> JsonObject:
    tokens, cost = measure_path(path)
    return {
        "steps": [_export_answer(step.answer) | {"results": [one.text for one in step.results]} for step in path.steps],
        "ending": path.ending,
        "unanswered": path.unanswered,
        "departs_at": path.find_departure(judge.recorded),
        "tokens": tokens,
        "cost_usd": cost,
    }


def format_text(plan: Plan, trial: Trial | None, judge: Judge) -> str:
    return "\n".join(_write_lines(plan, trial, judge))


def _write_lines(plan: Plan, trial: Trial | None, judge: Judge) -> Iterator[str]:
    yield f"Call {plan.context.number} of {plan.context.run.name}. {describe_saving(plan)}"
    yield f"\n{'':10}{'Tokens (est.)':>14}{'Input cost':>15}{'Without cache':>15}"
    for name, side, charge in zip(("Original", "Trimmed"), (plan.original, plan.trimmed), plan.charges, strict=True):
        yield f"{name:10}{side.tokens:>14,}{format_money(charge.cost):>15}{format_money(charge.cost_without_cache):>15}"
    if plan.changed_by:
        yield ""
    for name, blocks in Counter(plan.changed_by.values()).items():
        yield f"{name}: {format_count(blocks, 'block')} removed or changed"
    if judge.recording.steps == 1:
        yield f"\nRecorded reply\n{indent(judge.recorded.said or '(not in the log)', '  ')}"
    else:
        yield f"\nRecorded path: {describe_path(judge.recorded, plan.context)}"
        yield from _write_steps(judge.recorded)
    if trial is None:
        return
    for name in SIDES:
        for reply, times in group_replies(trial.list_judged(name, judge)):
            yield f"\n{name.capitalize()}, {times} × ({label_reply(reply, judge)})"
            if isinstance(reply, Answer):
                yield indent(reply.said or "(empty)", "  ")
                continue
            yield from _write_steps(reply)
            yield f"  {reply.ending.label}: {describe_path(reply)}. {describe_departure(reply, judge)}"
            if reply.ending is Ending.UNANSWERED:
                yield f"  To go on, give its result with --result '{reply.unanswered[0].name}=TEXT'."
    if trial.written:
        yield f"\n{describe_writing(trial)}"
    if trial.conclusion:
        yield f"\n{state_conclusion(trial, judge)}"
    if has_sides(trial):
        found = judge_trial(trial, judge)
        yield "\n" + f"{found.control}\n{found.sentence}".strip()


def _write_steps(path: Trajectory) -> Iterator[str]:
    for number, answer in enumerate(path.answers, 1):
        yield f"  {number}. {shorten(answer.error or answer.said or '(empty)', 300)}"
