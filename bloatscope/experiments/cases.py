"""One call of an experiment: the requests that it still needs, and its result once they are answered."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from bloatscope.experiments.grading import STALE, Grader, summarise_reply
from bloatscope.experiments.records import CallResult, Experiment, Pair, load_answers
from bloatscope.providers.answers import Answer
from bloatscope.providers.client import prompt_request
from bloatscope.providers.endpoints import Endpoint
from bloatscope.providers.sender import Sender
from bloatscope.replay.assembly import open_call
from bloatscope.replay.plan import Plan, Recipe, Side
from bloatscope.replay.trials import ORIGINAL, TRIMMED, ReplayRunner, writing_cost
from bloatscope.store import Store, reads
from bloatscope.trims.context import CallContext
from bloatscope.trims.guards import record_cautions
from ingest.errors import Refusal
from ingest.jsonio import JsonObject, digest, dumps


class PendingRequest(NamedTuple):
    key: str
    body: JsonObject
    cost: float | None
    """What it is expected to cost."""


class Case:
    """`answers` holds what was paid for, by any experiment, and is shared by the cases of a run."""

    def __init__(
        self, context: CallContext, experiment: Experiment, endpoint: Endpoint, answers: dict[str, Answer]
    ) -> None:
        self.context, self.endpoint, self.answers = context, endpoint, answers
        self._repeats, self._judge = experiment.repeats, experiment.judge
        self.errors: dict[str, str] = {}
        """By request. These are not kept, so they are asked again next time."""
        self._baseline = Plan(context, endpoint=endpoint, varied=True).original
        self._written: dict[str, dict[str, Answer]] = {trim: {} for trim in experiment.design.arms}
        self._plans: dict[str, Plan] = {}
        for trim in experiment.design.arms:
            # A trim that cannot be applied leaves the call unchanged; the savings say why.
            with suppress(Refusal):
                if (plan := self._plan(trim)).differs:
                    self._plans[trim] = plan

    def to_write(self) -> list[PendingRequest]:
        """The texts that the trims still want from a model."""
        requests: list[PendingRequest] = []
        for trim in self._plans:
            while True:
                plan = self._plans[trim]
                wanted = {name: self._writing(plan, prompt) for name, prompt in plan.prompts.wanted.items()}
                ready = {name: self.answers[one.key] for name, one in wanted.items() if one.key in self.answers}
                if not ready:
                    break
                self._written[trim] |= ready
                self._plans[trim] = self._plan(trim)
            requests += wanted.values()
        return self._open(requests)

    def to_ask(self, *, unwritten: bool = False) -> list[PendingRequest]:
        """The sides take turns. With `unwritten`, also those that wait for a text, to put a price on them."""
        sides = [plan.trimmed for plan in self._plans.values() if unwritten or not plan.prompts.wanted]
        each = [self._asking(side) for side in (self._baseline, *sides)] if sides else []
        return self._open([request for turn in zip(*each, strict=True) for request in turn])

    def result(self, store: Store) -> tuple[CallResult, list[ReplayRunner]]:
        """With a replay to save for each trim that broke the call, so that it opens with its replies."""
        context, grader = self.context, Grader(self.context, self._judge)
        baseline, pairs, replays = self._replies(self._baseline), {}, []
        for trim, plan in self._plans.items():
            if not (baseline and (replies := self._replies(plan.trimmed))):
                continue
            written = list(self._written[trim].values())
            pair = Pair(
                [grader.mark(answer, self._baseline) for answer in baseline],
                [grader.mark(answer, plan.trimmed, written) for answer in replies],
                warned=bool(plan.guards),
            )
            if pair.broken:
                stale = any(mark.fault == STALE for mark in pair.trimmed)
                judge = "no-stale-value" if stale else grader.judge.spelling
                replays.append(self._replay(store, trim, judge))
                pair = replace(pair, replay=replays[-1].trial.id)
            pairs[trim] = pair
        result = CallResult(
            run_id=context.run.id,
            run_name=context.run.title or context.run.name,
            call_id=context.call.id,
            number=context.number,
            recorded=summarise_reply(grader.recorded),
            pairs=pairs,
            errors=list(self.errors.values()),
            incomplete=any(record_cautions(context)),
        )
        return result, replays

    def _plan(self, trim: str) -> Plan:
        texts = {name: answer.text for name, answer in self._written[trim].items()}
        return Plan(self.context, Recipe((trim,)), self.endpoint, texts, varied=True)

    def _key(self, *parts: object) -> str:
        return digest(dumps([self.endpoint.provider.value, self.endpoint.url, *parts]))

    def _writing(self, plan: Plan, prompt: str) -> PendingRequest:
        body = prompt_request(self.endpoint, prompt)
        return PendingRequest(self._key(self.context.run.id, body), body, writing_cost(plan, prompt))

    def _asking(self, side: Side) -> list[PendingRequest]:
        key = self._key(self.context.run.id, self.context.call.id, side.request)
        return [PendingRequest(f"{key} {repeat}", side.request, side.expected_cost) for repeat in range(self._repeats)]

    def _open(self, requests: list[PendingRequest]) -> list[PendingRequest]:
        by_key = {request.key: request for request in requests}
        return [request for key, request in by_key.items() if key not in self.answers and key not in self.errors]

    def _replies(self, side: Side) -> list[Answer]:
        """Empty until all are in."""
        found = [self.answers[one.key] for one in self._asking(side) if one.key in self.answers]
        return found if len(found) == self._repeats else []

    def _replay(self, store: Store, trim: str, judge: str) -> ReplayRunner:
        plan = self._plans[trim]
        runner = ReplayRunner(plan, Sender(self.endpoint), judge, store)
        trial = runner.trial
        trial.id = digest(f"{trim} {self._asking(plan.trimmed)[-1].key}")[:8]
        trial.answers = {ORIGINAL: self._replies(self._baseline), TRIMMED: self._replies(plan.trimmed)}
        trial.written = self._written[trim]
        paid = [*trial.answers[ORIGINAL], *trial.answers[TRIMMED], *trial.written.values()]
        runner.sender.spent = sum(answer.cost or 0 for answer in paid)
        return runner


def load_cases(store: Store, experiment: Experiment, endpoint: Endpoint, run_id: str) -> Iterator[Case]:
    with store.reading():
        analysis, answers = reads.read_analysis(store, run_id), load_answers(store, run_id)
    start, wanted = open_call(store, analysis, 1), experiment.calls.calls[run_id]
    for number, call in enumerate(analysis.run.calls, 1):
        if call.id in wanted:
            yield Case(start.at(number), experiment, endpoint, answers)
