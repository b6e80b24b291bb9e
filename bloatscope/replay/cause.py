"""Searches for the smallest set of blocks whose removal ends a bad behaviour."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

from bloatscope.analysis.findings.model import Harm
from bloatscope.providers.answers import Answer
from bloatscope.replay.judges import Judge, read_recorded_answer
from bloatscope.replay.plan import Plan, Recipe, Side
from bloatscope.replay.runner import ReplayRunner
from bloatscope.replay.trials import ORIGINAL, TRIMMED, Trial
from bloatscope.replay.verdict import compares_nothing, count_replies, find_truncation, reach_verdict
from bloatscope.text.verdict import Verdict
from bloatscope.text.wording import format_count, quote_text
from bloatscope.trims.context import CallContext
from bloatscope.trims.parts import Part
from ingest.errors import Refusal
from ingest.model import Kind, Role
from ingest.redaction import mask_credentials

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
_MOST_TRIES = 3
_SEARCH = "search"
_CONFIRMED, _UNCONFIRMED = "The cause is", "Fresh repeats did not confirm the suspect,"


class _Over(Exception):
    """The budget is spent, or requests no longer get through."""


def choose_cause_judge(spelling: str) -> str:
    """Where the recorded action is the standard, the question becomes what made the agent take it."""
    return "other-action" if spelling == "same-action" else spelling


def find_cause(runner: ReplayRunner, budget: int) -> None:
    """Make at most `budget` calls. The trial ends as a replay without the blocks that were found."""
    if budget < SMALLEST_BUDGET:
        raise Refusal(f"The search needs a budget of at least {SMALLEST_BUDGET} calls.")
    trial, judge = runner.trial, runner.make_judge()
    if compares_nothing([], judge):
        raise Refusal("The recorded reply calls no tool, so there is no action to explain. Choose another judge.")
    search = _Search(runner, judge, budget - 2 * CONFIRMING_REPEATS)
    finished = search.run()
    if not search.best:
        trial.conclusion = search.explain_failure(finished=finished)
        return
    runner.set_plan(search.plan_without(search.best))
    smaller = "" if finished else " The search ended early, so a smaller set may do."
    trial.conclusion = f"{_UNCONFIRMED} {_name_places(judge.context, search.best)}{smaller}"
    runner.replay(CONFIRMING_REPEATS)
    trial.conclusion = state_conclusion(trial, judge)


def state_conclusion(trial: Trial, judge: Judge) -> str:
    """Call the suspect the cause only if the fresh repeats bear that out under this judge."""
    places = trial.conclusion.removeprefix(_CONFIRMED).removeprefix(_UNCONFIRMED)
    if places == trial.conclusion:
        return trial.conclusion
    found = reach_verdict(trial.list_judged(ORIGINAL, judge), trial.list_judged(TRIMMED, judge), judge)
    return (_CONFIRMED if found.result is Verdict.BETTER else _UNCONFIRMED) + places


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
    names = " ".join(f"{part.label}: {quote_text(mask_credentials(part.block.text), 120)}" for part in shown)
    more = f" And {len(units) - _NAMED:,} more." if len(units) > _NAMED else ""
    return f"in {format_count(len(units), 'place')}. {names}{more}"


class _Search:
    def __init__(self, runner: ReplayRunner, judge: Judge, calls: int) -> None:
        self._runner, self._judge, self._left = runner, judge, calls
        self._probes = 0
        self._tried: dict[frozenset[Unit], bool] = {}
        self.best: list[Unit] = []

    def run(self) -> bool:
        """Search, and return False if it could not finish."""
        try:
            plan = self.plan_without([])
            control = count_replies(self._ask(plan.original, _CONTROL_REPEATS), self._judge)
            if control.bad:
                rate = control.bad / (control.judged + 1)
                self._probes = min(_MOST_PROBES, math.ceil(math.log(_LUCK) / math.log(1 - rate)))
                self._widen(rank_suspects(plan.context))
            if self.best:
                self._narrow([], self.best)
        except _Over:
            return False
        return True

    def plan_without(self, units: Sequence[Unit]) -> Plan:
        recipe = Recipe(without=tuple(sorted(position for unit in units for position in unit)))
        return Plan(self._runner.plan.context, recipe, self._runner.plan.endpoint, varied=True)

    def explain_failure(self, *, finished: bool) -> str:
        if not finished:
            return "The search ended before any removal had stopped the behaviour."
        if not self._probes:
            return f"There is nothing to search for: no unchanged reply {self._judge.fault}."
        return "No removal stopped the behaviour. Its cause may be something that the input lacks."

    def _widen(self, ranked: Sequence[tuple[Unit, float]]) -> None:
        """Remove ever more, suspects first. Removing much can break a reply too, so then each is tried alone."""
        units = [unit for unit, _ in ranked]
        size = max(1, sum(weight == ranked[0][1] > 0 for _, weight in ranked))
        while units and not self._cures(units[:size]):
            if size >= len(units):
                any(self._cures([unit]) for unit in units)
                return
            size *= 3

    def _narrow(self, removed: list[Unit], candidates: list[Unit]) -> list[Unit]:
        """Halve the candidates, as QuickXplain does, to those that must go together with `removed`."""
        if len(candidates) == 1:
            return candidates
        likely, rest = candidates[: len(candidates) // 2], candidates[len(candidates) // 2 :]
        if self._cures(removed + likely):
            return self._narrow(removed, likely)
        rest = self._narrow(removed + likely, rest)
        return rest if self._cures(removed + rest) else self._narrow(removed + rest, likely) + rest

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
        """Get that many replies that can be judged. A failed or broken one says nothing, so it is asked again."""
        runner, usable, wasted = self._runner, list[Answer](), 0
        while missing := repeats - len(usable):
            if missing > self._left or runner.sender.stopped:
                raise _Over
            self._left -= missing
            before = len(runner.trial.answers.get(_SEARCH, []))
            runner.ask({_SEARCH: side}, missing)
            answers = runner.trial.answers[_SEARCH][before:]
            if truncation := find_truncation(answers):
                raise Refusal(truncation)
            judged = [answer for answer in answers if self._judge.can_judge(answer)]
            fresh = [answer for answer in judged if answer.defect in (None, self._judge.recorded_fault)]
            usable, wasted = usable + fresh, 0 if fresh else wasted + 1
            if wasted == _MOST_TRIES:
                if not judged:
                    raise _Over
                # Replies that keep breaking are this input's own doing.
                return usable + judged
        return usable
