"""Searches for the smallest set of blocks whose removal ends a bad behaviour."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

from bloatscope.analysis.findings.model import Harm
from bloatscope.providers.answers import Answer
from bloatscope.replay.judges import Judge, make_judge, read_recorded_answer
from bloatscope.replay.plan import Plan, Recipe, Side
from bloatscope.replay.trials import ORIGINAL, TRIMMED, ReplayRunner
from bloatscope.replay.verdict import count_replies, reach_verdict
from bloatscope.text.verdict import Verdict
from bloatscope.text.wording import counted, quoted
from bloatscope.trims.context import CallContext
from bloatscope.trims.parts import Part
from ingest.errors import Refusal
from ingest.model import Kind, Role

Unit = tuple[int, ...]
"""Positions that go together: one block, or a call and its result."""
CONFIRMING_REPEATS = 5
_CONTROL_REPEATS = 4
SMALLEST_BUDGET = _CONTROL_REPEATS + 2 * CONFIRMING_REPEATS + 6
USUAL_BUDGET = 60
_LUCK = 0.1
"""How often a removal that changes nothing may pass a probe. The confirmation catches those."""
_MOST_PROBES = 5
_NAMED = 4
_SEARCH = "search"


class _Over(Exception):
    """The budget is spent, or requests no longer get through."""


def choose_cause_judge(judge: Judge, context: CallContext) -> Judge:
    """Where the recorded action is the standard, the question becomes what made the agent take it."""
    return make_judge("other-action", context) if judge.spelling == "same-action" else judge


def find_cause(runner: ReplayRunner, judge: Judge, budget: int) -> None:
    """Makes at most `budget` calls. The trial ends as a replay without the blocks that were found."""
    if budget < SMALLEST_BUDGET:
        raise Refusal(f"The search needs a budget of at least {SMALLEST_BUDGET} calls.")
    context, trial = runner.plan.context, runner.trial
    runner.set_recipe(Recipe())
    search = _Search(runner, judge, budget - 2 * CONFIRMING_REPEATS)
    finished = search.run()
    if not search.best:
        trial.conclusion = search.failure(finished=finished)
        runner.save()
        return
    runner.plan = plan = search.plan_without(search.best)
    runner.set_recipe(plan.recipe)
    runner.replay(CONFIRMING_REPEATS)
    found = reach_verdict(
        trial.answers.get(ORIGINAL, []), trial.answers.get(TRIMMED, []), judge, read_recorded_answer(context)
    )
    opening = "The cause is" if found.result is Verdict.BETTER else "Fresh repeats did not confirm the suspect,"
    smaller = "" if finished else " The search ended early, so a smaller set may do."
    trial.conclusion = f"{opening} {_name_places(context, search.best)}{smaller}"
    runner.save()


def rank_suspects(context: CallContext) -> list[tuple[Unit, float]]:
    """List all that can be removed with its weight, the most suspect first and then the latest."""
    weights: dict[int, float] = defaultdict(float)
    for fact in context.analysis.facts:
        acted_on = any(use.call == context.number for use in fact.stale_uses)
        for mark in fact.old_marks if fact.holds_at(context.number) else ():
            weights[mark.position] = max(weights[mark.position], 4 if acted_on else 2)
    for use in context.references.drawn_on(context.number):
        weights[use.source.position] = max(weights[use.source.position], 3 - 1 / (1 + use.strength))
    for finding in context.analysis.findings:
        if finding.call <= context.number <= finding.last_call and finding.harm.rank > Harm.COST.rank:
            for mark in finding.evidence:
                weights[mark.position] = max(weights[mark.position], 1)
    units: dict[object, list[int]] = defaultdict(list)
    for part in _list_removable(context):
        units[part.position if part.pair is None else ("pair", part.pair)].append(part.position or 0)
    weighed = [(tuple(unit), max(weights[position] for position in unit)) for unit in units.values()]
    return sorted(weighed, key=lambda item: (-item[1], -item[0][0]))


def _list_removable(context: CallContext) -> list[Part]:
    """Keep the question and the called tool, since any behaviour ends without them."""
    called = {action.name for action in read_recorded_answer(context).tool_calls}
    asked = [part for part in context.parts if part.block.kind is Kind.TEXT and part.block.role is Role.USER]
    return [
        part
        for part in context.parts
        if part not in asked[-1:]
        and part.block.kind not in (Kind.REASONING, Kind.OTHER, Kind.OUTPUT_SCHEMA)
        and not (part.block.kind is Kind.TOOL_SCHEMA and part.block.name in called)
    ]


def _name_places(context: CallContext, units: Sequence[Unit]) -> str:
    parts = {part.position: part for part in context.parts}
    shown = (parts[unit[-1]] for unit in sorted(units)[:_NAMED])
    names = " ".join(f"{part.label}: {quoted(part.block.text, 120)}" for part in shown)
    more = f" And {len(units) - _NAMED:,} more." if len(units) > _NAMED else ""
    return f"in {counted(len(units), 'place')}. {names}{more}"


class _Search:
    def __init__(self, runner: ReplayRunner, judge: Judge, calls: int) -> None:
        self._bench, self._judge, self._left = runner, judge, calls
        self._probes = 0
        self._tried: dict[frozenset[Unit], bool] = {}
        self.best: list[Unit] = []

    def run(self) -> bool:
        """False if it could not finish."""
        try:
            plan = self.plan_without([])
            control = count_replies(self._ask(plan.original, _CONTROL_REPEATS), self._judge)
            if control.bad:
                rate = control.bad / (control.judged + 1)
                self._probes = min(_MOST_PROBES, math.ceil(math.log(_LUCK) / math.log(1 - rate)))
                self._widen(rank_suspects(plan.context))
            if self.best:
                self._needed([], self.best)
        except _Over:
            return False
        return True

    def plan_without(self, units: Sequence[Unit]) -> Plan:
        recipe = Recipe(without=tuple(sorted(position for unit in units for position in unit)))
        return Plan(self._bench.plan.context, recipe, self._bench.plan.endpoint, varied=True)

    def failure(self, *, finished: bool) -> str:
        if not finished:
            return "The search ended before any removal had stopped the behaviour."
        if not self._probes:
            return f"There is nothing to search for: no unchanged reply {self._judge.fault}."
        return "No removal stopped the behaviour. Its cause may be something that the input lacks."

    def _widen(self, ranked: Sequence[tuple[Unit, float]]) -> None:
        """Removes ever more, suspects first. Removing much can break a reply too, so then each is tried alone."""
        units = [unit for unit, _ in ranked]
        size = max(1, sum(weight == ranked[0][1] > 0 for _, weight in ranked))
        while units and not self._cures(units[:size]):
            if size >= len(units):
                any(self._cures([unit]) for unit in units)
                return
            size *= 3

    def _needed(self, removed: list[Unit], candidates: list[Unit]) -> list[Unit]:
        """Of candidates that cure together with `removed`, those that must go. QuickXplain's halving."""
        if len(candidates) == 1:
            return candidates
        likely, rest = candidates[: len(candidates) // 2], candidates[len(candidates) // 2 :]
        if self._cures(removed + likely):
            return self._needed(removed, likely)
        rest = self._needed(removed + likely, rest)
        return rest if self._cures(removed + rest) else self._needed(removed + rest, likely) + rest

    def _cures(self, units: list[Unit]) -> bool:
        if (key := frozenset(units)) not in self._tried:
            side = self.plan_without(units).trimmed
            # One bad reply settles it, so the rest are only paid for after a good one.
            batches = (self._ask(side, repeats) for repeats in (1, self._probes - 1) if repeats)
            self._tried[key] = not any(count_replies(answers, self._judge).bad for answers in batches)
            if self._tried[key] and (not self.best or len(units) < len(self.best)):
                self.best = units
        return self._tried[key]

    def _ask(self, side: Side, repeats: int) -> list[Answer]:
        if repeats > self._left or self._bench.sender.stopped:
            raise _Over
        self._left -= repeats
        before = len(self._bench.trial.answers.get(_SEARCH, []))
        self._bench.ask({_SEARCH: side}, repeats)
        answers = self._bench.trial.answers[_SEARCH][before:]
        if self._bench.sender.stopped or all(answer.error for answer in answers):
            raise _Over
        return answers
