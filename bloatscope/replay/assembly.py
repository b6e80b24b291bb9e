"""Assembles a replay from a stored run, and starts the work on it. The command and the page both go through here."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple, Self

from msgspec.structs import replace

from bloatscope.analysis.pipeline import Analysis, analyse
from bloatscope.providers.endpoints import Endpoint
from bloatscope.providers.jobs import RUNNING, Job
from bloatscope.providers.sender import USUAL_CAP, Sender, forecast_prompt
from bloatscope.replay import cause, stress, trials
from bloatscope.replay.judges import Judge, choose_judge
from bloatscope.replay.paths import build_run, forecast_steps
from bloatscope.replay.plan import Plan, Recipe
from bloatscope.replay.recording import Ending, RecordedTail
from bloatscope.replay.runner import ReplayRunner, begin_trial
from bloatscope.replay.trials import SIDES, TRIMMED, Purpose, Trial
from bloatscope.store import Store, peers, reads, user
from bloatscope.text.wording import quote_text
from bloatscope.trims.context import CallContext
from ingest.errors import Refusal
from ingest.model import Run, Usage

USUAL_REPEATS = 5
_PATH_ID = re.compile(r"path-(\w+)-(original|trimmed)-([1-9]\d{0,3})")
_MOST_STEPS = 10_000
USUAL_QUESTION = Usage(input=3000, output=100)


def open_call(store: Store, analysis: Analysis, number: int) -> CallContext:
    return CallContext(analysis, number, cache(partial(peers.list_tools_called_with, store)))


def parse_steps(text: str) -> int | None:
    """Read N or "all", which gives None."""
    if (text := text.strip().lower()) == "all":
        return None
    if not (text.isdecimal() and len(text) < 6 and 1 <= int(text) <= _MOST_STEPS):
        raise Refusal(f"The steps must be “all” or a number from 1 to {_MOST_STEPS:,}, not {quote_text(text, 20)}.")
    return int(text)


@dataclass(frozen=True)
class Replay:
    """One call with a recipe and a judge. `trial` holds its answers, if it was run."""

    store: Store
    context: CallContext
    recipe: Recipe = field(default_factory=Recipe)
    chosen_judge: str | None = None
    steps: int | None = 1
    trial: Trial | None = None

    @classmethod
    def reopen(cls, store: Store, trial: Trial, analysis: Analysis, judge: str | None = None) -> Self:
        context = open_call(store, analysis, trial.find_number(analysis.run))
        return cls(store, context, trial.find_recipe(context), judge or trial.judge, trial.steps, trial)

    @property
    def judge(self) -> str:
        return self.chosen_judge or choose_judge(self.context, self.recipe.trims, self.steps)

    def make_judge(self) -> Judge:
        return Judge(self.judge, self.context, self.steps, self.trial.rulings if self.trial else None)

    def make_plan(self, endpoint: Endpoint | None) -> Plan:
        """Plan a new trial. A path may change at any step, so there both sides start as if they had."""
        return Plan(self.context, self.recipe, endpoint, varied=self.steps != 1 and self.recipe != Recipe())

    def restore_plan(self) -> Plan | None:
        """Give the plan that the trial sent, to be shown. It is None if the store does not have it."""
        if not (self.trial and (sent := trials.load_sent(self.store, self.trial))):
            return None
        return sent.restore(self.context, self.recipe, self.trial.texts)

    def prepare_replay(self, plan: Plan, repeats: int, typed: Mapping[str, str] | None = None) -> ReplayTask:
        recording = RecordedTail(self.context, self.steps)
        each = [usage for side in (plan.original, plan.trimmed) for usage in forecast_steps(side.usage, recording)]
        writing = list(map(forecast_prompt, plan.prompts.wanted.values()))
        ruling = [USUAL_QUESTION] * (2 if self.judge.startswith("model:") else 0)

        def work(runner: ReplayRunner) -> None:
            runner.trial.typed = dict(typed or {})
            runner.replay(repeats)

        return ReplayTask(self, plan, "replay", (each + ruling) * repeats + writing, work)

    def prepare_search(self, endpoint: Endpoint | None, budget: int) -> ReplayTask:
        judge = cause.choose_cause_judge(dataclasses.replace(self, steps=1).judge)
        plan, replay = Plan(self.context, Recipe(), endpoint), Replay(self.store, self.context, Recipe(), judge)
        return ReplayTask(
            replay, plan, "cause", [plan.original.usage] * budget, partial(cause.find_cause, budget=budget)
        )

    def prepare_stress(self, plan: Plan, changes: stress.Stress, repeats: int) -> ReplayTask:
        expected = [plan.trimmed.usage] * (stress.MOST_VERSIONS * repeats + 1)
        work = partial(stress.stress_context, stress=changes, repeats=repeats)
        return ReplayTask(dataclasses.replace(self, steps=1), plan, "stress", expected, work)

    def prepare_rulings(self, trial: Trial, endpoint: Endpoint | None) -> ReplayTask:
        """Have the connected model judge the replies that the trial already holds."""

        def work(runner: ReplayRunner) -> None:
            runner.rule(runner.make_judge(self.judge))

        expected = list(map(forecast_prompt, trial.list_questions(self.make_judge()).values()))
        return ReplayTask(self, Plan(self.context, endpoint=endpoint), trial.kind, expected, work, trial.id)

    def prepare_rest(self, trial: Trial, endpoint: Endpoint | None, typed: Mapping[str, str]) -> ReplayTask:
        """Take the trial's paths further: after a stop, or with results that the user has typed."""
        if endpoint and endpoint.label != trial.endpoint:
            raise Refusal(f"These paths were begun on {trial.endpoint}. Connect that model to take them further.")
        plan = Plan(self.context, self.recipe, endpoint, trial.texts, varied=self.recipe != Recipe())
        recording, expected = RecordedTail(self.context, self.steps), list[Usage]()
        for name, side in zip(SIDES, (plan.original, plan.trimmed), strict=True):
            forecast = forecast_steps(side.usage, recording)
            for answers in trial.paths.get(name, []):
                if recording.follow(answers, {**trial.typed, **typed}).ending in (Ending.OPEN, Ending.FAILED):
                    expected += forecast[len(answers) :] or forecast[-1:]

        def work(runner: ReplayRunner) -> None:
            runner.trial.typed |= typed
            runner.carry_on()

        return ReplayTask(self, plan, trial.kind, expected, work, trial.id)


class ReplayTask(NamedTuple):
    """Work that asks a model. Nothing is sent until it is started."""

    replay: Replay
    plan: Plan
    kind: Purpose
    expected: list[Usage]
    """Holds one forecast for each request."""
    work: Callable[[ReplayRunner], None]
    trial_id: str | None = None
    """Names the saved trial that it adds to, if it does not begin one."""

    def make_sender(self, cap: float = USUAL_CAP, trial: Trial | None = None, timeout: float | None = None) -> Sender:
        if not (endpoint := self.plan.endpoint):
            raise Refusal("No model is connected.")
        endpoint = dataclasses.replace(endpoint, timeout=timeout or endpoint.timeout)
        return Sender(endpoint, self.plan.context.ledger.prices, cap, receipt=trial.sent if trial else None)

    def start(self, cap: float = USUAL_CAP, timeout: float | None = None) -> tuple[ReplayRunner, Job]:
        replay, store = self.replay, self.replay.store
        if self.trial_id in RUNNING:
            raise Refusal("This replay is already running.")
        trial = trials.load_trial(store, self.trial_id) if self.trial_id else None
        sender = self.make_sender(cap, trial, timeout)
        trial = trial or begin_trial(self.plan, sender.endpoint.label, replay.judge, self.kind, replay.steps)
        runner = ReplayRunner(self.plan, sender, trial, store)

        def finish() -> None:
            runner.trial.finished = True
            runner.save()

        trial.finished = False
        runner.save()
        return runner, Job(trial.id, sender, len(self.expected), trial.run_id).start(lambda: self.work(runner), finish)


def name_path(trial: Trial, side: str, number: int) -> str:
    """Give the id under which a path, counted from 1, opens in the Inspector."""
    return f"path-{trial.id}-{side}-{number}"


def find_path_trial(name: str) -> str | None:
    """Return the id of the trial that holds a path, or None if the name is not a path's."""
    return found[1] if (found := _PATH_ID.fullmatch(name)) else None


def open_path(store: Store, name: str) -> Analysis:
    """Build and analyse a path as a run. It is never stored as one, so no total or cohort counts it."""
    found = _PATH_ID.fullmatch(name)
    trial = trials.load_trial(store, found[1] if found else name)
    side, number = (found[2], int(found[3])) if found else (TRIMMED, 0)
    paths = [answers for answers in trial.paths.get(side, []) if answers]
    if not 1 <= number <= len(paths):
        raise Refusal("This saved replay has no such path.")
    replay = Replay.reopen(store, trial, reads.read_analysis(store, trial.run_id))
    plan, recorded = replay.restore_plan() or replay.make_plan(None), replay.context.run
    path = RecordedTail(replay.context, trial.steps).follow(paths[number - 1], trial.typed)
    title = f"{side.capitalize()} path {number}, carried on from {trial.subject}"
    run = Run(id=name, name=name, format=recorded.format, title=title, tags=recorded.tags)
    run = replace(run, retrieval_tools=recorded.retrieval_tools)
    recipe = replay.recipe if side == TRIMMED else Recipe()
    return analyse(build_run(run, plan, recipe, path, trial.texts), user.read_settings(store))
