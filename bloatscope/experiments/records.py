"""What is kept of an experiment with a model. Every answer is saved as it arrives, under its request."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from statistics import fmean

import msgspec
from msgspec import Struct, field

from bloatscope.experiments.design import Design
from bloatscope.experiments.grading import Grade
from bloatscope.experiments.sets import CallSet
from bloatscope.providers.answers import Answer
from bloatscope.providers.sender import Receipt
from bloatscope.store import Store, user
from bloatscope.text.wording import quote_text
from ingest.errors import Refusal

_EXPERIMENT, _CALL, _ANSWER = "experiment", "experiment-call", "experiment-answer"
_CLEAR_LOSS = 0.5 + 1e-9


class Experiment(Struct, kw_only=True):
    id: str
    """Follows from the calls, trims, model, repeats and judge: asking for the same again goes on with it."""
    design: Design
    calls: CallSet
    model: str
    """Is a label for people. Nothing is ever sent to it."""
    repeats: int
    judge: str = ""
    steps: int | None = 1
    """Is the most steps of a path, or None for all."""
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    spent: float | None = None
    """Adds up every go at it, and is None if the model has no price."""
    receipt: Receipt | None = None
    stopped: str | None = None


class Pair(Struct, frozen=True):
    """Holds the grades of one call under one trim, and those of its baseline."""

    baseline: list[Grade]
    trimmed: list[Grade]
    warned: bool
    """A guard had fired."""
    replay: str = ""
    """The saved replay that holds the replies, if the trim broke the call."""

    @property
    def gain(self) -> float:
        return _share_good(self.trimmed) - _share_good(self.baseline)

    @property
    def compared(self) -> bool:
        return bool(self.gain) or any(mark.compared for mark in (*self.baseline, *self.trimmed))

    @property
    def broken(self) -> bool:
        return self.gain < -_CLEAR_LOSS

    @property
    def fixed(self) -> bool:
        return self.gain > _CLEAR_LOSS


class CallResult(Struct, frozen=True, kw_only=True):
    run_id: str
    run_name: str
    call_id: str
    number: int
    recorded: str
    pairs: dict[str, Pair]
    """Has a pair for each trim that changed the call, and whose requests were all answered."""
    errors: list[str]
    incomplete: bool
    """Says that the log holds the input only in part."""
    refusals: dict[str, str] = {}
    """Says why a trim could not be tried on the call, by trim."""


def save_experiment(store: Store, experiment: Experiment) -> None:
    user.save(store, _EXPERIMENT, experiment.id, msgspec.to_builtins(experiment))


def list_experiments(store: Store, experiment_id: str | None = None) -> list[Experiment]:
    """List the experiments, the newest first."""
    return [
        msgspec.convert(item.body, Experiment) for item in user.list_saved(store, _EXPERIMENT, item_id=experiment_id)
    ]


def load_experiment(store: Store, experiment_id: str) -> Experiment:
    if not (found := list_experiments(store, experiment_id)):
        raise Refusal(f"This store has no saved experiment {quote_text(experiment_id)}.")
    return found[0]


def find_latest(store: Store, calls: CallSet, trims: Sequence[str]) -> Experiment | None:
    """Find the latest experiment that tried just these trims on just these calls."""
    wanted = (calls.members, set(trims))
    return next((one for one in list_experiments(store) if (one.calls.members, set(one.design.arms)) == wanted), None)


def save_answer(store: Store, experiment: Experiment, run_id: str, key: str, answer: Answer) -> None:
    """Save an answer, together with what the experiment has now spent."""
    with store.writing():
        user.save(store, _ANSWER, key, msgspec.to_builtins(answer), run_id)
        save_experiment(store, experiment)


def load_answers(store: Store, run_id: str) -> dict[str, Answer]:
    return {item.id: msgspec.convert(item.body, Answer) for item in user.list_saved(store, _ANSWER, run_id=run_id)}


def save_result(store: Store, experiment: Experiment, result: CallResult) -> None:
    user.save(store, f"{_CALL} {experiment.id}", result.call_id, msgspec.to_builtins(result), result.run_id)


def load_call_results(store: Store, experiment: Experiment) -> list[CallResult]:
    items = user.list_saved(store, f"{_CALL} {experiment.id}")
    results = [msgspec.convert(item.body | {"run_id": item.run_id}, CallResult) for item in items]
    return sorted(results, key=lambda result: (result.run_id, result.number))


def _share_good(marks: Sequence[Grade]) -> float:
    return fmean(mark.fault is None for mark in marks)
