"""Asks whether a good reply survives when its evidence moves, an outdated fact appears, or the question changes."""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from bloatscope.replay.judges import Judge, read_recorded_answer
from bloatscope.replay.plan import Plan, Side
from bloatscope.replay.runner import ReplayRunner
from bloatscope.replay.trials import Trial
from bloatscope.replay.verdict import (
    NOTHING_COMPARED,
    SIGNIFICANT,
    ReplyCounts,
    compares_nothing,
    count_replies,
    find_truncation,
    run_exact_test,
)
from bloatscope.text.wording import shorten
from bloatscope.trims.parts import Part, find_turn_starts, make_note
from ingest.jsonio import digest
from ingest.model import Kind, Role

UNCHANGED = "As it is"
_PLACES = {"Evidence at the start": 0.0, "Evidence in the middle": 0.5, "Evidence at the end": 1.0}
_PLANTED, _REWORDED = "Outdated fact planted", "Question reworded"
MOST_VERSIONS = len(_PLACES) + 3
_REWORDING = "Say this in other words. Keep its meaning, names and figures. Write only the new wording.\n\n{}"
_FIGURE = re.compile(r"\d+")
_CONTEXT = 60


class Stress(Struct, frozen=True):
    evidence: int | None
    """Is the position of the block to move."""
    outdated: str = ""
    """Is planted before the evidence."""
    question: str = ""
    """Replaces the user's last message. If empty, the model rewords it."""


def rank_evidence(plan: Plan) -> list[Part]:
    """List what can be moved, starting with a value's latest version and what the reply drew on."""
    context, question = plan.context, _find_question(plan.trimmed.parts)
    facts = [fact for fact in context.analysis.facts if fact.holds_at(context.number)]
    misused = {fact.key for fact in facts if any(use.call == context.number for use in fact.stale_uses)}
    likely = [fact.new_mark.position for fact in sorted(facts, key=lambda fact: -fact.call) if fact.key in misused]
    likely += [use.source.position for use in context.references.drawn_on(context.number)]
    rank = {position: place for place, position in reversed(list(enumerate(likely)))}
    movable = [
        part
        for part in plan.trimmed.parts
        if part.position is not None
        and part is not question
        and (part.block.kind in (Kind.DOCUMENT, Kind.TOOL_RESULT) or part.block.role is Role.USER)
    ]
    return sorted(movable, key=lambda part: rank.get(part.position or 0, len(likely)))


def suggest_outdated(plan: Plan, evidence: Part) -> str:
    """Suggest what the evidence superseded, or else the evidence with another figure in it."""
    facts = (fact for fact in plan.context.analysis.facts if fact.holds_at(plan.context.number))
    if fact := next((fact for fact in facts if fact.new_mark.position == evidence.position), None):
        return f"From an earlier note: {shorten(fact.key)}: {shorten(fact.old, 200)}"
    text, used = evidence.block.text, set(_FIGURE.findall(read_recorded_answer(plan.context).said))
    figures = [figure for figure in _FIGURE.finditer(text) if len(figure[0]) < 20]
    if not (figure := next((figure for figure in figures if figure[0] in used), figures[0] if figures else None)):
        return ""
    start = text.rfind(" ", 0, max(0, figure.start() - _CONTEXT)) + 1
    before, after = text[start : figure.start()][-2 * _CONTEXT :], text[figure.end() :]
    return f"From an earlier note: {shorten(f'{before}{int(figure[0]) + 7}{after}', len(before) + _CONTEXT)}"


def stress_context(runner: ReplayRunner, stress: Stress, repeats: int) -> None:
    """Vary the trimmed side, which is the original where no trim is chosen."""
    trial = runner.trial
    if not runner.write():
        return
    plan = Plan(runner.plan.context, runner.plan.recipe, runner.plan.endpoint, trial.texts, varied=True)
    runner.set_plan(plan)
    if not stress.question.strip() and (question := _find_question(plan.trimmed.parts)):
        prompt = _REWORDING.format(question.block.text)
        if not runner.have_written({digest(prompt): prompt}):
            return
        stress = replace(stress, question=trial.texts[digest(prompt)])
    moved = "" if stress.evidence is None else shorten(plan.context.run.blocks[stress.evidence].text, 200)
    said = {"Evidence": moved, "Planted": stress.outdated, "Reworded question": stress.question}
    trial.setup = "\n".join(f"{name}: {text}" for name, text in said.items() if text)
    runner.ask(make_versions(plan, stress), repeats)


def make_versions(plan: Plan, stress: Stress) -> dict[str, Side]:
    parts = list(plan.trimmed.parts)
    made: dict[str, list[Part]] = {}
    evidence = next((part for part in parts if part.position == stress.evidence is not None), None)
    if evidence:
        made |= {name: _move(parts, evidence, share) for name, share in _PLACES.items()}
    if stress.outdated.strip() and (starts := find_turn_starts(parts)[1]):
        limit = parts.index(evidence) if evidence else 0
        at = max((start for start in starts if start <= limit), default=starts[0])
        made[_PLANTED] = [*parts[:at], make_note(stress.outdated), *parts[at:]]
    if stress.question.strip() and (question := _find_question(parts)):
        made[_REWORDED] = [part.with_text(stress.question) if part is question else part for part in parts]
    return {UNCHANGED: plan.trimmed} | {name: plan.variant(varied, parts) for name, varied in made.items()}


def count_versions(trial: Trial, judge: Judge) -> dict[str, ReplyCounts]:
    return {name: count_replies(answers, judge) for name, answers in trial.answers.items()}


def conclude(trial: Trial, judge: Judge) -> str:
    if truncation := find_truncation(trial.replies):
        return f"No verdict: {truncation}"
    counts = count_versions(trial, judge)
    control = counts.get(UNCHANGED)
    others = {name: count for name, count in counts.items() if name != UNCHANGED and count.judged}
    if not (control and control.judged and others):
        return "There are too few replies to compare."
    # Several versions are tested against one control, so each must clear a higher bar.
    bar = SIGNIFICANT / len(others)
    opening = f"As it is, {control.good} of {control.judged} replies were good."
    if untested := [name.lower() for name, count in counts.items() if not count.judged]:
        opening = f"Not tested, for want of a reply to judge: {'; '.join(untested)}. {opening}"
    if moved := {name: count for name, count in others.items() if run_exact_test(control, count) < bar}:
        listed = "; ".join(f"{name.lower()}, {count.good} of {count.judged}" for name, count in moved.items())
        return f"{opening} That changed by more than chance: {listed}."
    if compares_nothing(trial.replies, judge):
        return NOTHING_COMPARED
    if all(count.good * control.judged == control.good * count.judged for count in others.values()):
        return f"{opening} No {'tested ' * bool(untested)}version changed that."
    return f"{opening} Some versions differ, but the replies are too few to tell that from chance."


def _find_question(parts: Sequence[Part]) -> Part | None:
    asked = (p for p in reversed(parts) if p.block.kind is Kind.TEXT and p.block.role is Role.USER)
    return next((part for part in asked if part.block.text.strip()), None)


def _move(parts: list[Part], evidence: Part, share: float) -> list[Part]:
    fellows = [at for at, p in enumerate(parts) if p.block.kind is Kind.DOCUMENT and p.message == evidence.message]
    if evidence.block.kind is Kind.DOCUMENT and len(fellows) > 1:
        documents = [parts[at] for at in fellows if parts[at] is not evidence]
        documents.insert(round(share * len(documents)), evidence)
        placed = dict(zip(fellows, documents, strict=True))
        return [placed.get(at, part) for at, part in enumerate(parts)]
    lifted = [p for p in parts if p is evidence or (p.pair is not None and p.pair == evidence.pair)]
    rest = [part for part in parts if part not in lifted]
    starts = find_turn_starts(rest)[1] or [len(rest)]
    at = starts[round(share * (len(starts) - 1))]
    return [*rest[:at], *(replace(part, message=None, changed=True) for part in lifted), *rest[at:]]
