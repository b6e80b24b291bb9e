"""One call of an experiment: the requests that it still needs, and its result once they are answered."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from bloatscope.experiments.grading import Grade, Grader, SentStep, summarise_reply
from bloatscope.experiments.records import CallResult, Experiment, Pair, load_answers
from bloatscope.providers.answers import Answer
from bloatscope.providers.endpoints import Endpoint
from bloatscope.providers.sender import Receipt, Sender, forecast_prompt
from bloatscope.providers.wire import build_prompt
from bloatscope.replay.assembly import USUAL_QUESTION, open_call
from bloatscope.replay.paths import forecast_steps, plan_step
from bloatscope.replay.plan import Plan, Recipe
from bloatscope.replay.recording import Ending, Trajectory
from bloatscope.replay.runner import ReplayRunner, begin_trial
from bloatscope.replay.stale_values import STALE
from bloatscope.replay.summary import add_costs
from bloatscope.replay.trials import SIDES
from bloatscope.store import Store, reads
from bloatscope.text.titles import choose_heading
from bloatscope.trims.context import CallContext
from bloatscope.trims.guards import check_record
from ingest.errors import Refusal
from ingest.jsonio import JsonObject, digest, dumps
from ingest.model import Usage

_BASELINE = ""


class PendingRequest(NamedTuple):
    key: str
    body: JsonObject
    expected: Usage
    is_prompt: bool = False
    """Says that it asks for a trim's text or a judge's ruling, of which an empty one is no use."""


@dataclass
class _Walk:
    """One repeat of one side, as far as its requests have been answered."""

    trim: str
    repeat: int
    plan: Plan | None
    """Plans the next request. It is None once the path has ended."""
    path: Trajectory = field(default_factory=Trajectory)
    sent: list[SentStep] = field(default_factory=list)
    written: dict[str, Answer] = field(default_factory=dict)
    differs: bool = False


class Case:
    """`answers` holds what was paid for, by any experiment, and is shared by the cases of a run."""

    def __init__(
        self, context: CallContext, experiment: Experiment, endpoint: Endpoint, answers: dict[str, Answer]
    ) -> None:
        self.context, self.endpoint, self.answers = context, endpoint, answers
        self.errors: dict[str, str] = {}
        """Holds each failed request's error. These are not kept, so they are asked again next time."""
        self._steps, self._refusals = experiment.steps, dict[str, str]()
        self._rulings: dict[str, Answer] = {}
        self._grader = Grader(context, experiment.judge, experiment.steps, self._rulings)
        self._first = {_BASELINE: Plan(context, endpoint=endpoint, varied=True)}
        for trim in experiment.design.arms:
            try:
                plan = Plan(context, Recipe((trim,)), endpoint, varied=True)
            except Refusal as refusal:
                self._refusals[trim] = str(refusal)
                continue
            # A trim that leaves this call alone may still change a later step.
            if plan.differs or self._steps != 1:
                self._first[trim] = plan
        # The sides take turns.
        repeats = range(experiment.repeats if len(self._first) > 1 else 0)
        self._walks = [_Walk(trim, repeat, plan) for repeat in repeats for trim, plan in self._first.items()]

    def list_pending(self) -> list[PendingRequest]:
        """List the requests that can be sent now. Their answers may call for more."""
        wanted = {request.key: request for walk in self._walks for request in self._advance(walk)}
        return [request for key, request in wanted.items() if key not in self.errors]

    def forecast(self) -> dict[object, Usage]:
        """Guess the usage of every request that is still to be sent, by a key that equal ones share."""
        expected: dict[object, Usage] = {request.key: request.expected for request in self.list_pending()}
        where = self.context.run.id, self.context.number
        for walk in self._walks:
            if walk.plan:
                steps = forecast_steps(self._first[walk.trim].trimmed.usage, self._grader.judge.recording)
                steps = steps[len(walk.sent) + (not walk.plan.prompts.wanted) :]
                steps += [USUAL_QUESTION] * (self._grader.judge.name == "model")
                expected |= {(*where, walk.trim, walk.repeat, index): usage for index, usage in enumerate(steps)}
        return expected

    def settle(self, store: Store) -> tuple[CallResult, list[ReplayRunner]]:
        """Give the result, and a replay to save for each trim that broke the call, so that it opens with replies."""
        context, pairs, replays = self.context, {}, []
        baseline = self._grade(_BASELINE)
        for trim, plan in self._first.items():
            if not (baseline and any(w.differs for w in self._list_walks(trim)) and (trimmed := self._grade(trim))):
                continue
            if texts := _list_texts(self._list_walks(trim)[0]):
                plan = plan_step(plan, plan.recipe, Trajectory(), texts)
            pair = Pair(baseline, trimmed, warned=bool(plan.guards))
            if pair.broken:
                later = (context.at(step.number) for step in self._grader.judge.recorded.steps[1:])
                warned = pair.warned or any(Plan(one, plan.recipe).guards for one in later if one.has_input)
                stale = any(mark.fault == STALE for mark in pair.trimmed)
                judge = "no-stale-value" if stale else self._grader.judge.spelling
                replays.append(self._make_replay(store, trim, plan, judge))
                pair = replace(pair, warned=warned, replay=replays[-1].trial.id)
            pairs[trim] = pair
        result = CallResult(
            run_id=context.run.id,
            run_name=choose_heading(context.run),
            call_id=context.call.id,
            number=context.number,
            recorded=summarise_reply(self._grader.judge.recorded),
            pairs=pairs,
            errors=list(self.errors.values()),
            incomplete=any(check_record(context)),
            refusals=self._refusals,
        )
        return result, replays

    def _advance(self, walk: _Walk) -> list[PendingRequest]:
        """Take the walk through the answers that are in, and return the requests that it then waits for."""
        first, judge = self._first[walk.trim], self._grader.judge
        while plan := walk.plan:
            if plan.prompts.wanted:
                if missing := self._collect(plan.prompts.wanted, walk.written):
                    return missing
            else:
                side = plan.trimmed
                key = f"{self._make_key(self.context.call.id, side.request)} {walk.repeat}"
                if key not in self.answers:
                    return [PendingRequest(key, side.request, side.usage)]
                walk.sent.append(SentStep.describe(side, self.answers[key]))
                walk.path = judge.recording.follow([*walk.path.answers, self.answers[key]])
                walk.differs |= plan.differs
            try:
                is_open = walk.path.ending is Ending.OPEN
                walk.plan = plan_step(first, first.recipe, walk.path, _list_texts(walk)) if is_open else None
            except Refusal as refusal:
                self._refusals[walk.trim], walk.plan = str(refusal), None
        return self._collect(judge.list_questions(walk.path), self._rulings)

    def _collect(self, prompts: dict[str, str], found: dict[str, Answer]) -> list[PendingRequest]:
        """Move the prompts' answers into `found`, and return the requests for those that have none."""
        missing = []
        for name, prompt in prompts.items():
            body = build_prompt(self.endpoint, prompt)
            if (key := self._make_key(body)) in self.answers:
                found[name] = self.answers[key]
            else:
                missing.append(PendingRequest(key, body, forecast_prompt(prompt), is_prompt=True))
        return missing

    def _make_key(self, *parts: object) -> str:
        return digest(dumps([self.endpoint.provider.value, self.endpoint.url, self.context.run.id, *parts]))

    def _list_walks(self, trim: str) -> list[_Walk]:
        return [walk for walk in self._walks if walk.trim == trim]

    def _grade(self, trim: str) -> list[Grade]:
        """Grade a side's repeats. The list is empty until all of them can be judged."""
        walks = self._list_walks(trim)
        if all(self._grader.judge.can_judge(walk.path) for walk in walks):
            return [self._grader.grade(walk.path, walk.sent, list(walk.written.values())) for walk in walks]
        if not any(walk.path.error for walk in walks) and not self.errors:
            self._refusals[trim or "the baseline"] = "The judging model did not answer yes or no."
        return []

    def _make_replay(self, store: Store, trim: str, plan: Plan, judge: str) -> ReplayRunner:
        trial = begin_trial(plan, self.endpoint.label, judge, steps=self._steps)
        walks = dict(zip(SIDES, map(self._list_walks, (_BASELINE, trim)), strict=True))
        key = self._make_key(self.context.call.id, plan.trimmed.request)
        length = "" if self._steps == 1 else f" {self._steps}"
        trial.id = digest(f"{trim} {key} {len(walks[SIDES[0]]) - 1}{length}")[:8]
        runner = ReplayRunner(plan, Sender(self.endpoint, self.context.ledger.prices), trial, store)
        if self._steps == 1:
            trial.answers = {side: [walk.path.answers[0] for walk in walks[side]] for side in SIDES}
        else:
            trial.paths = {side: [walk.path.answers for walk in walks[side]] for side in SIDES}
        trial.written = {key: answer for walk in walks[SIDES[1]] for key, answer in walk.written.items()}
        trial.rulings = self._rulings
        paid = [*trial.replies, *trial.written.values()]
        runner.sender.receipt = Receipt(len(paid), sum(one.tokens for one in paid), add_costs(paid))
        return runner


def _list_texts(walk: _Walk) -> dict[str, str]:
    return {name: answer.text for name, answer in walk.written.items()}


def load_cases(store: Store, experiment: Experiment, endpoint: Endpoint, run_id: str) -> Iterator[Case]:
    with store.reading():
        analysis, answers = reads.read_analysis(store, run_id), load_answers(store, run_id)
    start, wanted = open_call(store, analysis, 1), experiment.calls.calls[run_id]
    for number, call in enumerate(analysis.run.calls, 1):
        if call.id in wanted:
            yield Case(start.at(number), experiment, endpoint, answers)
