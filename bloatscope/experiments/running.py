"""Puts an experiment's calls to a model, in the background. It can be stopped at any point and carried on."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from filelock import FileLock, Timeout
from msgspec.structs import replace

from bloatscope.experiments import records
from bloatscope.experiments.cases import Case, PendingRequest, load_cases
from bloatscope.experiments.design import Design
from bloatscope.experiments.grading import Grader
from bloatscope.experiments.records import CallResult, Experiment
from bloatscope.experiments.sets import CallSet, keep_stored
from bloatscope.providers.endpoints import Endpoint
from bloatscope.providers.sender import Sender
from bloatscope.replay.trials import ReplayRunner
from bloatscope.store import Store, user
from bloatscope.tokens.prices import Prices
from ingest.errors import Refusal
from ingest.jsonio import digest, dumps

USUAL_REPEATS, USUAL_CAP, USUAL_WORKERS = 2, 5.0, 4
_FAILING_CALLS = 3


class CostEstimate(NamedTuple):
    """What is still to be sent."""

    requests: int
    cost: float | None


RUNNING: dict[str, ExperimentRunner] = {}
"""By experiment id."""


def prepare(
    store: Store, design: Design, calls: CallSet, endpoint: Endpoint, repeats: int = USUAL_REPEATS, judge: str = ""
) -> Experiment:
    """The one that was begun with the same choices, or else a new one. Nothing is saved or sent."""
    if not calls.size:
        raise Refusal("None of these calls has a recorded reply to compare a new one with.")
    model = [endpoint.provider.value, endpoint.url, endpoint.model, endpoint.max_tokens]
    name = digest(dumps([sorted(calls.members), sorted(design.arms), model, repeats, judge]))[:8]
    design = replace(design, saved_set=calls.label) if calls.name else design
    new = Experiment(id=name, design=design, calls=calls, model=endpoint.label, repeats=repeats, judge=judge)
    return next(iter(records.list_experiments(store, name)), new)


def estimate_cost(store: Store, experiment: Experiment, endpoint: Endpoint) -> CostEstimate:
    """Also refuses a judge that does not suit some call, before anything is paid for."""
    costs: dict[str, float | None] = {}
    for case in _load_cases(store, experiment, endpoint, _list_run_ids(store, experiment)):
        Grader(case.context, experiment.judge)
        costs |= {request.key: request.cost for request in [*case.to_write(), *case.to_ask(unwritten=True)]}
    return CostEstimate(len(costs), None if None in costs.values() else sum(cost or 0 for cost in costs.values()))


class ExperimentRunner:
    """One go at an experiment. `cap` holds for all its sittings together."""

    def __init__(
        self, store: Store, experiment: Experiment, endpoint: Endpoint, cap: float, workers: int = USUAL_WORKERS
    ) -> None:
        self.store, self.experiment = store, experiment
        prices = Prices(user.settings(store).prices)
        self.sender = Sender(endpoint, prices, cap, workers)
        self.requests = 0
        self.ended = threading.Event()
        self._priced = prices.rates(endpoint.model) is not None
        self._failing: set[Case] = set()
        # Experiments share answers, so two at once could each pay for the same one.
        self._lock = FileLock(f"{store.path}.experiment", thread_local=False)

    def start(self, requests: int = 0) -> None:
        """`requests` is how many it expects to send, for a progress bar."""
        self.requests = requests
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise Refusal("Another experiment is running on this store. Wait for it, or stop it.") from None
        try:
            self.experiment = next(iter(records.list_experiments(self.store, self.experiment.id)), self.experiment)
            self.sender.spent = self.experiment.spent or 0.0
            records.save_experiment(self.store, self._current())
        except Refusal:
            self._lock.release()
            raise
        RUNNING[self.experiment.id] = self
        threading.Thread(target=self._run, daemon=True).start()

    def stop(self) -> None:
        """Requests under way are waited for, since they will be billed."""
        self.sender.stopped = "Stopped on request."

    def _run(self) -> None:
        try:
            try:
                self._work()
            except Refusal as refusal:
                self.sender.stopped = str(refusal)
            records.save_experiment(self.store, self._current())
        finally:
            del RUNNING[self.experiment.id]
            self._lock.release()
            self.ended.set()

    def _current(self) -> Experiment:
        self.experiment.spent = self.sender.spent if self._priced else None
        self.experiment.stopped = self.sender.stopped
        return self.experiment

    def _work(self) -> None:
        store, experiment = self.store, self.experiment
        earlier = {(one.run_id, one.call_id): one for one in records.load_call_results(store, experiment)}
        # Calls that always fail, such as those too long for the model, must not stand in the way of the rest.
        failed = {one.run_id for one in earlier.values() if one.errors}
        run_ids = sorted(_list_run_ids(store, experiment), key=failed.__contains__)
        cases = _load_cases(store, experiment, self.sender.endpoint, run_ids)
        while not self.sender.stopped and (batch := list(islice(cases, self.sender.workers))):
            while not self.sender.stopped and any(case.to_write() for case in batch):
                self._send(batch, Case.to_write, writing=True)
            self._send(batch, Case.to_ask)
            settled = [case.result(store) for case in batch if case.errors or not (case.to_write() or case.to_ask())]
            self._keep([one for one in settled if one[0] != earlier.get((one[0].run_id, one[0].call_id))])

    def _keep(self, results: Sequence[tuple[CallResult, list[ReplayRunner]]]) -> None:
        if not results:
            return
        with self.store.writing():
            for result, replays in results:
                records.save_result(self.store, self.experiment, result)
                for replay in replays:
                    replay.save()

    def _send(
        self, batch: Sequence[Case], wanted: Callable[[Case], list[PendingRequest]], *, writing: bool = False
    ) -> None:
        requests = {one.key: ((case, one.key), one.body, one.cost) for case in batch for one in wanted(case)}
        for (case, key), answer in self.sender.each(requests.values()):
            if answer.error is None and (answer.text.strip() or not writing):
                case.answers[key] = answer
                records.save_answer(self.store, self._current(), case.context.run.id, key, answer)
                self._failing.clear()
                continue
            case.errors[key] = answer.error or "The model wrote nothing when asked for a trim's text."
            self._failing.add(case)
            if len(self._failing) >= _FAILING_CALLS:
                self.sender.stopped = f"Stopped after {_FAILING_CALLS} calls in a row failed. {case.errors[key]}"


def _list_run_ids(store: Store, experiment: Experiment) -> list[str]:
    return [run_id for run_id, call_ids in keep_stored(store, experiment.calls).calls.items() if call_ids]


def _load_cases(store: Store, experiment: Experiment, endpoint: Endpoint, run_ids: Sequence[str]) -> Iterator[Case]:
    for run_id in run_ids:
        yield from load_cases(store, experiment, endpoint, run_id)
