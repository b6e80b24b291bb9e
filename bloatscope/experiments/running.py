"""Puts an experiment's calls to a model, in the background. It can be stopped at any point and taken up again."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from filelock import FileLock, Timeout
from msgspec.structs import replace

from bloatscope.experiments import records
from bloatscope.experiments.cases import Case, PendingRequest, load_cases
from bloatscope.experiments.design import Design
from bloatscope.experiments.records import Experiment
from bloatscope.experiments.sets import CallSet, keep_stored
from bloatscope.providers.answers import Answer
from bloatscope.providers.endpoints import Endpoint
from bloatscope.providers.jobs import Job
from bloatscope.providers.sender import USUAL_WORKERS, ModelRequest, Receipt, Sender
from bloatscope.store import Store, user
from bloatscope.tokens.prices import Prices
from ingest.errors import Refusal
from ingest.jsonio import digest, dumps
from ingest.model import Usage

USUAL_REPEATS = 2
_FAILING_CALLS = 3


def prepare(
    store: Store,
    design: Design,
    calls: CallSet,
    endpoint: Endpoint,
    repeats: int = USUAL_REPEATS,
    judge: str = "",
    steps: int | None = 1,
) -> Experiment:
    """Find the experiment that was begun with the same choices, or make a new one. Nothing is saved or sent."""
    if not calls.size:
        raise Refusal("None of these calls has a recorded reply to compare a new one with.")
    model = [endpoint.provider.value, endpoint.url, endpoint.model, endpoint.max_tokens]
    choices = [sorted(calls.members), sorted(design.arms), model, repeats, judge, *([] if steps == 1 else [steps])]
    name = digest(dumps(choices))[:8]
    design = replace(design, saved_set=calls.label) if calls.name else design
    new = Experiment(
        id=name, design=design, calls=calls, model=endpoint.label, repeats=repeats, judge=judge, steps=steps
    )
    return next(iter(records.list_experiments(store, name)), new)


def forecast(store: Store, experiment: Experiment, endpoint: Endpoint) -> list[Usage]:
    """Guess each request that is still to be sent. A judge that does not suit some call is refused here, for free."""
    expected: dict[object, Usage] = {}
    for case in _load_cases(store, experiment, endpoint, _list_run_ids(store, experiment)):
        expected |= case.forecast()
    return list(expected.values())


class ExperimentRunner:
    """Makes one go at an experiment. `cap` holds for all of them together."""

    def __init__(
        self, store: Store, experiment: Experiment, endpoint: Endpoint, cap: float, workers: int = USUAL_WORKERS
    ) -> None:
        self.store = store
        self.sender = Sender(endpoint, Prices(user.read_settings(store).prices), cap, workers)
        self._count_from(experiment)
        self._failing: set[Case] = set()
        # Experiments share answers, so two at once could each pay for the same one.
        self._lock = FileLock(f"{store.path}.experiment", thread_local=False)

    def start(self, requests: int = 0) -> Job:
        """`requests` is how many it expects to send, for a progress bar."""
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise Refusal("Another experiment is running on this store. Wait for it, or stop it.") from None
        try:
            self._count_from(next(iter(records.list_experiments(self.store, self.experiment.id)), self.experiment))
            records.save_experiment(self.store, self._update())
        except Refusal:
            self._lock.release()
            raise
        return Job(self.experiment.id, self.sender, requests).start(self._work, self._finish)

    def _count_from(self, experiment: Experiment) -> None:
        dollars = (experiment.spent or 0.0) if self.sender.is_priced else None
        self.experiment, self.sender.receipt = experiment, experiment.receipt or Receipt(dollars=dollars)

    def _finish(self) -> None:
        try:
            records.save_experiment(self.store, self._update())
        finally:
            self._lock.release()

    def _update(self) -> Experiment:
        experiment, receipt = self.experiment, self.sender.receipt
        experiment.receipt, experiment.spent, experiment.stopped = receipt, receipt.dollars, self.sender.stopped
        return experiment

    def _work(self) -> None:
        store, experiment, sender = self.store, self.experiment, self.sender
        earlier = {(one.run_id, one.call_id): one for one in records.load_call_results(store, experiment)}
        # Calls that always fail, such as those too long for the model, must not stand in the way of the rest.
        failed = {one.run_id for one in earlier.values() if one.errors}
        run_ids = sorted(_list_run_ids(store, experiment), key=failed.__contains__)
        cases = _load_cases(store, experiment, sender.endpoint, run_ids)
        while not sender.stopped and (batch := list(islice(cases, sender.workers))):
            while not sender.stopped and (pending := {r.key: (case, r) for case in batch for r in case.list_pending()}):
                sender.send(
                    ModelRequest(r.body, r.expected, partial(self._keep, case, r)) for case, r in pending.values()
                )
            settled = [case.settle(store) for case in batch if not case.list_pending() or case.errors]
            settled = [one for one in settled if one[0] != earlier.get((one[0].run_id, one[0].call_id))]
            for result, replays in settled:
                for replay in replays:
                    replay.save()
                records.save_result(store, experiment, result)

    def _keep(self, case: Case, request: PendingRequest, answer: Answer) -> None:
        useless = request.is_prompt and answer.defect and f"Asked for a text, the model {answer.defect}."
        if not (problem := answer.error or answer.truncation or useless):
            case.answers[request.key] = answer
            records.save_answer(self.store, self._update(), case.context.run.id, request.key, answer)
            self._failing.clear()
            return
        case.errors[request.key] = problem
        self._failing.add(case)
        if len(self._failing) >= _FAILING_CALLS:
            self.sender.stopped = f"Stopped after {_FAILING_CALLS} calls in a row failed. {problem}"


def _list_run_ids(store: Store, experiment: Experiment) -> list[str]:
    return [run_id for run_id, call_ids in keep_stored(store, experiment.calls).calls.items() if call_ids]


def _load_cases(store: Store, experiment: Experiment, endpoint: Endpoint, run_ids: Sequence[str]) -> Iterator[Case]:
    for run_id in run_ids:
        yield from load_cases(store, experiment, endpoint, run_id)
