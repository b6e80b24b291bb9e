"""A replay that was run, as it is kept in the store: what was asked, what was sent, and every answer."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from bloatscope.providers.answers import Answer
from bloatscope.providers.endpoints import Endpoint, Provider
from bloatscope.providers.sender import Receipt
from bloatscope.replay.judges import Judge, Judged
from bloatscope.replay.plan import Edits, Plan, Recipe
from bloatscope.store import Store, user
from bloatscope.trims.context import CallContext, Caution
from ingest.errors import Refusal
from ingest.jsonio import JsonObject, digest, dumps
from ingest.model import Run

Purpose = Literal["replay", "cause", "stress"]
SIDES = ORIGINAL, TRIMMED = "original", "trimmed"
_SAVED_KIND, _EDITS_KIND, _SENT_KIND = "replay", "replay-edits", "replay-sent"


class Trial(Struct, kw_only=True):
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    kind: Purpose = "replay"
    run_id: str
    call_id: str
    subject: str
    """Names the call and its run, for people."""
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    endpoint: str
    """Is a label for people. Nothing is ever sent to it."""
    judge: str
    recipe: Recipe = Recipe()
    keys: dict[int, str] = {}
    """Holds the content of each position in the recipe, by which it is found again if the run is read anew."""
    steps: int | None = 1
    """Is the most steps of a path, or None for all."""
    answers: dict[str, list[Answer]] = {}
    """Holds each side's replies, where there is one step."""
    paths: dict[str, list[list[Answer]]] = {}
    """Holds each side's paths, where there are more. The recording and `typed` give what stood between the replies."""
    typed: dict[str, str] = {}
    """Holds the results that the user typed, by action or by tool."""
    written: dict[str, Answer] = {}
    """Holds what a model wrote for the trims, by the digest of its prompt."""
    rulings: dict[str, Answer] = {}
    """Holds what a judging model answered, by the digest of its prompt."""
    setup: str = ""
    """Says what a stress test planted and asked."""
    conclusion: str = ""
    """Says what a search for the cause found."""
    stopped: str | None = None
    finished: bool = True
    """Is False while it runs, and so stays False if its process ends first."""
    spent: float | None = None
    receipt: Receipt | None = None

    @property
    def texts(self) -> dict[str, str]:
        return {key: answer.text for key, answer in self.written.items() if not (answer.error or answer.defect)}

    @property
    def replies(self) -> list[Answer]:
        """Every answer of every side."""
        groups = [*self.answers.values(), *(path for paths in self.paths.values() for path in paths)]
        return [answer for group in groups for answer in group]

    @property
    def sent(self) -> Receipt:
        """The receipt. A trial that was saved without one counts its answers."""
        answers = [*self.replies, *self.written.values()]
        return self.receipt or Receipt(len(answers), sum(answer.tokens for answer in answers), self.spent)

    def list_judged(self, side: str, judge: Judge) -> Sequence[Judged]:
        if self.steps == 1:
            return self.answers.get(side, [])
        return [judge.recording.follow(answers, self.typed) for answers in self.paths.get(side, []) if answers]

    def list_questions(self, judge: Judge) -> dict[str, str]:
        """List the prompts that a judging model has yet to answer, by their digest."""
        judged = (one for side in self.answers or self.paths for one in self.list_judged(side, judge))
        return {key: prompt for one in judged for key, prompt in judge.list_questions(one).items()}

    def find_number(self, run: Run) -> int:
        for number, call in enumerate(run.calls, 1):
            if call.id == self.call_id:
                return number
        raise Refusal("The call of this saved replay is no longer in its run.")

    def find_recipe(self, context: CallContext) -> Recipe:
        sent = {part.position: part.block.key for part in context.parts if part.position is not None}
        moved = {key: position for position, key in sent.items()}

        def find(position: int) -> int:
            key = self.keys.get(position, "")
            return position if sent.get(position) == key else moved.get(key, -1)

        edits = tuple((find(position), text) for position, text in self.recipe.edits)
        return Recipe(self.recipe.trims, tuple(map(find, self.recipe.without)), edits)


class SentSide(Struct, frozen=True):
    request: JsonObject
    tokens: int
    cost: float | None
    cost_without_cache: float | None


class SentPlan(Struct, frozen=True):
    """What a trial sent. With it a link shows everyone the same, whatever model they have connected."""

    provider: Provider
    model: str
    url: str | None
    max_tokens: int | None
    varied: bool
    sides: list[SentSide]
    warnings: list[Caution]

    def restore(self, context: CallContext, recipe: Recipe, texts: dict[str, str]) -> Plan:
        """Make a plan to show. Its endpoint has no key, and nothing may be sent to it."""
        endpoint = Endpoint(self.provider, self.model, self.url, max_tokens=self.max_tokens)
        plan = Plan(context, recipe, endpoint, texts, varied=self.varied)
        pairs = list(zip((plan.original, plan.trimmed), self.sides, strict=True))
        plan.warnings = list(self.warnings)
        if any(side.request != sent.request for side, sent in pairs):
            detail = (
                "The run, its facts or the trims have changed since this was sent. The blocks side by side are "
                "rebuilt from today's; the figures, and the requests under “Take it home”, are those that were sent."
            )
            plan.warnings.append(Caution("changed-since", detail))
        before, after = (
            replace(charge, tokens=sent.tokens, cost=sent.cost, cost_without_cache=sent.cost_without_cache)
            for charge, sent in zip(plan.charges, self.sides, strict=True)
        )
        plan.charges = before, after
        for side, sent in pairs:
            side.request, side.tokens = sent.request, sent.tokens
        return plan


def save_trial(store: Store, trial: Trial) -> None:
    user.save(store, _SAVED_KIND, trial.id, msgspec.to_builtins(trial), trial.run_id)


def save_sent(store: Store, trial: Trial, plan: Plan, endpoint: Endpoint) -> None:
    sides = [
        SentSide(side.request, side.tokens, charge.cost, charge.cost_without_cache)
        for side, charge in zip((plan.original, plan.trimmed), plan.charges, strict=True)
    ]
    where = endpoint.provider, endpoint.model, endpoint.url, endpoint.max_tokens
    sent = SentPlan(*where, plan.varied, sides, plan.warnings)
    user.save(store, _SENT_KIND, trial.id, msgspec.to_builtins(sent), trial.run_id)


def load_sent(store: Store, trial: Trial) -> SentPlan | None:
    found = user.list_saved(store, _SENT_KIND, item_id=trial.id)
    return msgspec.convert(found[0].body, SentPlan) if found else None


def list_trials(store: Store, run_id: str | None = None) -> list[Trial]:
    """List the saved replays, the newest first."""
    return list(map(_read_trial, user.list_saved(store, _SAVED_KIND, run_id=run_id)))


def load_trial(store: Store, trial_id: str) -> Trial:
    if not (found := user.list_saved(store, _SAVED_KIND, item_id=trial_id)):
        raise Refusal(f"This store has no saved replay {trial_id!r}.")
    return _read_trial(found[0])


def _read_trial(item: user.Saved) -> Trial:
    """A run that joins another takes its documents along, so the row knows the run's id best."""
    return msgspec.convert(item.body | {"run_id": item.run_id}, Trial, str_keys=True)


def forget_trial(store: Store, trial: Trial) -> None:
    with store.writing():
        for kind in (_SAVED_KIND, _SENT_KIND):
            user.forget(store, kind, trial.id, trial.run_id)


def save_edits(store: Store, run_id: str, edits: Edits) -> str:
    """Edited text is too long for a URL, so the URL holds the name that this returns."""
    name = digest(dumps(edits))[:12]
    user.save(store, _EDITS_KIND, name, edits, run_id)
    return name


def load_edits(store: Store, run_id: str, name: str) -> Edits:
    found = user.list_saved(store, _EDITS_KIND, item_id=name, run_id=run_id)
    return tuple((position, text) for position, text in found[0].body) if found else ()
