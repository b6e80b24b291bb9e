"""A replay that was run: what was asked, and every answer. Saved as it goes, so no finished reply is lost."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Literal

import msgspec
from msgspec import Struct, field

from bloatscope.providers.answers import Answer
from bloatscope.providers.client import prompt_request
from bloatscope.providers.sender import Sender
from bloatscope.replay.plan import Edits, Plan, Recipe, Side
from bloatscope.store import Store, user
from bloatscope.text.wording import shortened
from bloatscope.tokens.text import count_text
from bloatscope.trims.context import CallContext
from ingest.errors import Refusal
from ingest.jsonio import digest, dumps
from ingest.model import Run

Purpose = Literal["replay", "cause", "stress"]
ORIGINAL, TRIMMED = "original", "trimmed"
_SAVED_KIND, _EDITS_KIND = "replay", "replay-edits"
_WRITTEN_TOKENS = 1024


class Trial(Struct, kw_only=True):
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    kind: Purpose = "replay"
    run_id: str
    call_id: str
    subject: str
    """The call and its run, for people."""
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    endpoint: str
    """A label for people. Nothing is ever sent to it."""
    judge: str
    recipe: Recipe = Recipe()
    keys: dict[int, str] = {}
    """The content of each position in the recipe, by which it is found again if the run is read anew."""
    answers: dict[str, list[Answer]] = {}
    """By side."""
    written: dict[str, Answer] = {}
    """What a model wrote for the trims, by the digest of its prompt."""
    setup: str = ""
    """What a stress test planted and asked."""
    conclusion: str = ""
    """What a search for the cause found."""
    stopped: str | None = None
    spent: float | None = None

    @property
    def texts(self) -> dict[str, str]:
        return {key: answer.text for key, answer in self.written.items() if answer.error is None}

    def number_in(self, run: Run) -> int:
        for number, call in enumerate(run.calls, 1):
            if call.id == self.call_id:
                return number
        raise Refusal("The call of this saved replay is no longer in its run.")

    def recipe_in(self, context: CallContext) -> Recipe:
        sent = {part.position: part.block.key for part in context.parts if part.position is not None}
        moved = {key: position for position, key in sent.items()}

        def found(position: int) -> int:
            key = self.keys.get(position, "")
            return position if sent.get(position) == key else moved.get(key, -1)

        edits = tuple((found(position), text) for position, text in self.recipe.edits)
        return Recipe(self.recipe.trims, tuple(map(found, self.recipe.without)), edits)


class ReplayRunner:
    """Runs one trial. With a store, the trial is saved after every answer."""

    def __init__(
        self, plan: Plan, sender: Sender, judge: str, store: Store | None = None, kind: Purpose = "replay"
    ) -> None:
        self.plan, self.sender, self._store = plan, sender, store
        context = plan.context
        self.trial = Trial(
            kind=kind,
            subject=f"call {context.number} of {shortened(context.run.title or context.run.name, 60)}",
            run_id=context.run.id,
            call_id=context.call.id,
            endpoint=sender.endpoint.label,
            judge=judge,
        )
        self.set_recipe(plan.recipe)

    def set_recipe(self, recipe: Recipe) -> None:
        named = {*recipe.without, *(position for position, _ in recipe.edits)}
        self.trial.recipe = recipe
        self.trial.keys = {p.position or 0: p.block.key for p in self.plan.context.parts if p.position in named}

    def replay(self, repeats: int) -> None:
        if self.write():
            self.ask({ORIGINAL: self.plan.original, TRIMMED: self.plan.trimmed}, repeats)

    def write(self) -> bool:
        """Has the model write what the trims want from it. False if it could not."""
        while wanted := self.plan.prompts.wanted:
            if not self.have_written(wanted):
                return False
            self.plan = Plan(self.plan.context, self.plan.recipe, self.plan.endpoint, self.trial.texts)
        return True

    def have_written(self, prompts: Mapping[str, str]) -> bool:
        endpoint = self.sender.endpoint
        requests = [
            (key, prompt_request(endpoint, prompt, _WRITTEN_TOKENS), writing_cost(self.plan, prompt))
            for key, prompt in prompts.items()
        ]
        for key, answer in self.sender.each(requests):
            self.trial.written[key] = answer
            if answer.error or not answer.text.strip():
                self.sender.stopped = f"The model could not write its text. {answer.error or 'Its reply was empty.'}"
            self.save()
        self.save()
        return not self.sender.stopped

    def ask(self, sides: Mapping[str, Side], repeats: int) -> None:
        """The sides take turns, so that a stop leaves them even."""
        for name in sides:
            self.trial.answers.setdefault(name, [])
        requests = ((name, side.request, side.expected_cost) for _ in range(repeats) for name, side in sides.items())
        for name, answer in self.sender.each(requests):
            self.trial.answers[name].append(answer)
            self.save()
        self.save()

    def save(self) -> None:
        self.trial.stopped = self.sender.stopped
        self.trial.spent = None if self.plan.original.expected_cost is None else self.sender.spent
        if self._store:
            user.save(self._store, _SAVED_KIND, self.trial.id, msgspec.to_builtins(self.trial), self.trial.run_id)


def writing_cost(plan: Plan, prompt: str) -> float | None:
    tokens = count_text(prompt)
    rates = plan.context.ledger.prices.rates(plan.call.model, tokens)
    return rates.input_cost(tokens) + _WRITTEN_TOKENS * rates.output if rates else None


def replay_cost(plan: Plan, repeats: int) -> float | None:
    """What `ReplayRunner.replay` is expected to cost; None if the model's price is unknown."""
    if plan.original.expected_cost is None or plan.trimmed.expected_cost is None:
        return None
    writing = sum(writing_cost(plan, prompt) or 0 for prompt in plan.prompts.wanted.values())
    return repeats * (plan.original.expected_cost + plan.trimmed.expected_cost) + writing


def list_trials(store: Store, run_id: str | None = None) -> list[Trial]:
    """The newest first."""
    return [msgspec.convert(item.body, Trial, str_keys=True) for item in user.saved(store, _SAVED_KIND, run_id=run_id)]


def load_trial(store: Store, trial_id: str) -> Trial:
    if not (found := user.saved(store, _SAVED_KIND, item_id=trial_id)):
        raise Refusal(f"This store has no saved replay {trial_id!r}.")
    return msgspec.convert(found[0].body, Trial, str_keys=True)


def forget_trial(store: Store, trial: Trial) -> None:
    user.forget(store, _SAVED_KIND, trial.id, trial.run_id)


def save_edits(store: Store, run_id: str, edits: Edits) -> str:
    """Edited text is too long for a URL, so the URL holds the name that this returns."""
    name = digest(dumps(edits))[:12]
    user.save(store, _EDITS_KIND, name, edits, run_id)
    return name


def load_edits(store: Store, run_id: str, name: str) -> Edits:
    found = user.saved(store, _EDITS_KIND, item_id=name, run_id=run_id)
    return tuple((position, text) for position, text in found[0].body) if found else ()
