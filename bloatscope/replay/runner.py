"""Runs one trial: sends its requests, and saves it after every answer so that no finished reply is lost."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import chain, zip_longest

from msgspec.structs import replace

from bloatscope.providers.answers import Answer
from bloatscope.providers.sender import ModelRequest, Sender, forecast_prompt
from bloatscope.providers.wire import build_prompt
from bloatscope.replay import trials
from bloatscope.replay.judges import Judge
from bloatscope.replay.paths import plan_step
from bloatscope.replay.plan import Plan, Recipe, Side
from bloatscope.replay.recording import Ending, RecordedTail
from bloatscope.replay.trials import ORIGINAL, SIDES, TRIMMED, Purpose, Trial
from bloatscope.store import Store
from bloatscope.text.titles import choose_heading
from bloatscope.text.wording import shorten
from ingest.jsonio import JsonObject
from ingest.model import Usage

_Keep = Callable[[Answer], None]
_Follow = Callable[[], list[ModelRequest]]


def begin_trial(plan: Plan, label: str, judge: str, kind: Purpose = "replay", steps: int | None = 1) -> Trial:
    context, run = plan.context, plan.context.run
    subject = f"call {context.number} of {shorten(choose_heading(run), 60)}"
    return Trial(
        kind=kind, subject=subject, run_id=run.id, call_id=context.call.id, endpoint=label, judge=judge, steps=steps
    )


class ReplayRunner:
    def __init__(self, plan: Plan, sender: Sender, trial: Trial, store: Store | None = None) -> None:
        self.sender, self.trial, self._store = sender, trial, store
        self.plan = plan
        self._is_plan_saved = True
        if not trial.replies:
            self.set_plan(plan)

    def set_plan(self, plan: Plan) -> None:
        named = {*plan.recipe.without, *(position for position, _ in plan.recipe.edits)}
        self.plan, self.trial.recipe, self._is_plan_saved = plan, plan.recipe, False
        self.trial.keys = {p.position or 0: p.block.key for p in plan.context.parts if p.position in named}

    def make_judge(self, spelling: str | None = None) -> Judge:
        return Judge(spelling or self.trial.judge, self.plan.context, self.trial.steps, self.trial.rulings)

    def replay(self, repeats: int) -> None:
        if not self.write():
            return
        if self.trial.steps == 1:
            self.ask({ORIGINAL: self.plan.original, TRIMMED: self.plan.trimmed}, repeats)
        else:
            self.trial.paths = {side: [[] for _ in range(repeats)] for side in SIDES}
            self.carry_on()

    def write(self) -> bool:
        """Have the model write what the trims want from it. Return False if it could not."""
        while wanted := self.plan.prompts.wanted:
            if not self.have_written(wanted):
                return False
            plan = self.plan
            self.set_plan(Plan(plan.context, plan.recipe, plan.endpoint, self.trial.texts, varied=plan.varied))
        return True

    def have_written(self, prompts: Mapping[str, str]) -> bool:
        self._send(self._ask_for_text(key, prompt) for key, prompt in prompts.items())
        return not self.sender.stopped

    def ask(self, sides: Mapping[str, Side], repeats: int) -> None:
        """Send each side several times. The sides take turns, so that a stop leaves them even."""

        def keep(name: str, answer: Answer) -> None:
            self.trial.answers[name].append(replace(answer, blocks=()))

        self.trial.answers |= {name: [] for name in sides if name not in self.trial.answers}
        requests = [self._make_request(side.request, side.usage, partial(keep, name)) for name, side in sides.items()]
        self._send(requests * repeats)
        self.rule(self.make_judge())

    def carry_on(self) -> None:
        """Take every path as far as it can go. A path whose request failed tries that step again."""
        recording = RecordedTail(self.plan.context, self.trial.steps)
        sides = [[(side, answers) for answers in self.trial.paths[side]] for side in SIDES]
        paths = list(filter(None, chain.from_iterable(zip_longest(*sides))))
        for _, answers in paths:
            answers[:] = [answer for answer in answers if not answer.error]
        self._send(request for side, answers in paths for request in self._advance(recording, side, answers))
        self.rule(self.make_judge())

    def rule(self, judge: Judge) -> None:
        """Put the judge's question to the model, once for each different reply."""
        if judge.name == "model" and (questions := self.trial.list_questions(judge)):
            keep = self.trial.rulings.__setitem__
            self._send(self._make_prompt(prompt, partial(keep, key)) for key, prompt in questions.items())

    def save(self) -> None:
        trial, sender = self.trial, self.sender
        trial.stopped, trial.receipt, trial.spent = sender.stopped, sender.receipt, sender.receipt.dollars
        if self._store:
            if not self._is_plan_saved:
                trials.save_sent(self._store, trial, self.plan, sender.endpoint)
                self._is_plan_saved = True
            trials.save_trial(self._store, trial)

    def _advance(self, recording: RecordedTail, side: str, answers: list[Answer]) -> list[ModelRequest]:
        """Return the path's next request, which asks in its turn for the one after it."""
        path = recording.follow(answers, self.trial.typed)
        if path.ending is not Ending.OPEN or self.sender.stopped:
            return []
        plan = plan_step(self.plan, self.plan.recipe if side == TRIMMED else Recipe(), path, self.trial.texts)
        follow = partial(self._advance, recording, side, answers)
        if wanted := plan.prompts.wanted:
            return [self._ask_for_text(*next(iter(wanted.items())), follow)]
        return [self._make_request(plan.trimmed.request, plan.trimmed.usage, answers.append, follow)]

    def _ask_for_text(self, key: str, prompt: str, follow: _Follow = list) -> ModelRequest:
        def keep(answer: Answer) -> None:
            # Two paths may ask for the same text at once, and must then both use the first.
            if key not in self.trial.texts:
                self.trial.written[key] = answer
            if problem := answer.error or answer.truncation or (answer.defect and f"It {answer.defect}."):
                self.sender.stopped = f"The model could not write its text. {problem}"

        return self._make_prompt(prompt, keep, follow)

    def _make_prompt(self, prompt: str, keep: _Keep, follow: _Follow = list) -> ModelRequest:
        body, expected = build_prompt(self.sender.endpoint, prompt), forecast_prompt(prompt)
        return self._make_request(body, expected, lambda answer: keep(replace(answer, blocks=())), follow)

    def _make_request(self, body: JsonObject, expected: Usage, keep: _Keep, follow: _Follow = list) -> ModelRequest:
        def receive(answer: Answer) -> list[ModelRequest]:
            keep(answer)
            self.save()
            return follow()

        return ModelRequest(body, expected, receive)

    def _send(self, requests: Iterable[ModelRequest]) -> None:
        self.sender.send(requests)
        self.save()
