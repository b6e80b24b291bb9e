"""Both sides of a replay, ready to send. Preparing them sends nothing and changes nothing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from bloatscope.providers.client import for_provider
from bloatscope.providers.endpoints import Endpoint, Provider, find_provider
from bloatscope.replay.baseline import DIALECT_NAMES, is_signed_thinking, make_baseline
from bloatscope.text.wording import counted, money
from bloatscope.tokens import caching
from bloatscope.tokens.estimator import estimate, estimator_for
from bloatscope.tokens.sources import Source
from bloatscope.tokens.terms import mark, place_of
from bloatscope.trims import guards, parameters, parse_trims
from bloatscope.trims.context import CallContext, Caution
from bloatscope.trims.drop_superseded import DropSuperseded
from bloatscope.trims.history import PendingPrompts
from bloatscope.trims.parts import Part
from bloatscope.trims.repair import drop_unpaired, repair
from ingest.dialects import openai_chat
from ingest.dialects.assemble import assemble
from ingest.errors import Refusal
from ingest.jsonio import JsonObject, embedded
from ingest.model import Block, Call, Kind, Role

Edits = tuple[tuple[int, str], ...]
BY_HAND = "by hand"
_USUAL_REPLY_TOKENS = 300


class Recipe(Struct, frozen=True, omit_defaults=True):
    """How the trimmed side is made. Blocks are given by position."""

    trims: tuple[str, ...] = ()
    without: tuple[int, ...] = ()
    edits: Edits = ()


@dataclass(frozen=True)
class Side:
    plan: Plan
    parts: Sequence[Part]

    @cached_property
    def blocks(self) -> list[Block]:
        return [part.block for part in self.parts]

    @cached_property
    def request(self) -> JsonObject:
        """The body as it would be sent."""
        call, endpoint = self.plan.call, self.plan.endpoint
        offered = {block.name for block in self.blocks if block.kind is Kind.TOOL_SCHEMA}
        body = assemble(self.blocks, call.dialect, parameters.fit_tool_choice(call.params, offered))
        return for_provider(endpoint, body) if endpoint else body

    @cached_property
    def tokens(self) -> int:
        """An estimate, made in the same way for both sides."""
        return estimate(self.blocks, self.plan.call)

    @cached_property
    def by_source(self) -> dict[Source, int]:
        """Adds up to `tokens`."""
        call = self.plan.call
        estimator = estimator_for(call.model, call.dialect)
        found = Counter(estimator.overhead(call, Counter(map(mark, self.blocks))))
        for index, part in enumerate(self.parts):
            found[self.plan.context.source(part)] += estimator.block(part.block, place_of(self.blocks, index))
        return {source: found[source] for source in Source if found[source]}

    @cached_property
    def expected_cost(self) -> float | None:
        """Of sending it once, with no cache and a reply as long as the recorded one."""
        call = self.plan.call
        rates = self.plan.context.ledger.prices.rates(call.model, self.tokens)
        reply = min(call.usage.output or _USUAL_REPLY_TOKENS, parameters.read_reply_limit(call.params) or 10**9)
        return rates.input_cost(self.tokens) + reply * rates.output if rates else None


class Plan:
    """With no endpoint, requests stay in the recorded dialect. `written` is what a model wrote for the trims."""

    def __init__(
        self,
        context: CallContext,
        recipe: Recipe | None = None,
        endpoint: Endpoint | None = None,
        written: Mapping[str, str] | None = None,
        *,
        varied: bool = False,
    ) -> None:
        """`varied` says that `variant` will be used, so the input changes even if the recipe is empty."""
        if not context.has_input:
            raise Refusal(
                f"The log does not hold this call's input, so it cannot be replayed. {context.call.gap or ''}"
            )
        self.context, self.recipe, self.endpoint = context, recipe or Recipe(), endpoint
        self.trims = parse_trims(self.recipe.trims)
        self.prompts = PendingPrompts(written or {})
        self.changed_by: dict[int, str] = {}
        """For each position that went or changed, the last trim to touch it."""
        self._recorded = context.call.dialect if context.call.dialect in DIALECT_NAMES else openai_chat.NAME
        self.dialect = endpoint.dialect_for(self._recorded) if endpoint else self._recorded
        start, self._cautions = make_baseline(context, self.dialect)
        left = self._trimmed(start)
        self.differs = left != start
        self._thinking = sum(is_signed_thinking(part.block) for part in start) if self.differs or varied else 0
        if self._thinking:
            start, left = ([p for p in side if not is_signed_thinking(p.block)] for side in (start, left))
        self.original = self.variant(start, start)
        self.trimmed = self.variant(left, start)

    def variant(self, parts: Sequence[Part], before: Sequence[Part] | None = None) -> Side:
        """Any other version of the original side, made valid."""
        return Side(self, repair(before or self.original.parts, parts, self.dialect))

    @cached_property
    def call(self) -> Call:
        """The recorded call with the model, dialect and parameters that both sides are sent with."""
        call, endpoint = self.context.call, self.endpoint
        params = {key: value for key, value in self._params.items() if key not in self._refused}
        if self._thinking and self.original.parts[-1].block.role is Role.TOOL:
            params = parameters.drop_thinking(params)
        model = endpoint.model if endpoint else call.model
        named = model if endpoint else params.get("model") or model
        params = parameters.set_model(params, self.dialect, named, endpoint.max_tokens if endpoint else None)
        return replace(call, model=model, dialect=self.dialect, params=params)

    @cached_property
    def _params(self) -> JsonObject:
        params = parameters.keep_resendable(self.context.call.params)
        return params if self.dialect == self._recorded else parameters.translate(params, self.dialect)

    @cached_property
    def _refused(self) -> list[str]:
        """Settings that the recorded model took, and that another may reject."""
        endpoint = self.endpoint
        if not endpoint or endpoint.provider is Provider.COMPATIBLE:
            return []
        is_recorded = find_provider(self.context.call.model) == (endpoint.provider, endpoint.model)
        return [] if is_recorded else sorted(parameters.list_refused(endpoint.model) & self._params.keys())

    @property
    def priced_as(self) -> Call:
        """A model with no price, such as a local one, stands in for the recorded model, whose bill is what matters."""
        return self.call if self.context.ledger.prices.rates(self.call.model) else self.context.call

    @cached_property
    def charges(self) -> tuple[caching.Charge, caching.Charge]:
        """What each side's input would cost in the run, had the call before it been trimmed in the same way."""
        sequences = [[self.original], [self.trimmed]]
        number = self.context.ledger.carry.step(self.context.number).previous
        if number and (context := self.context.at(number)).has_input:
            earlier = Plan(context, self.recipe, self.endpoint)
            sequences = [[earlier.original, self.original], [earlier.trimmed, self.trimmed]]
        cached, prices = caching.uses_cache(self.priced_as, self.original.blocks), self.context.ledger.prices
        original, trimmed = (
            caching.charge_sequence([(self.priced_as, side.blocks) for side in sides], prices, caching=cached)[-1]
            for sides in sequences
        )
        return original, trimmed

    @cached_property
    def guards(self) -> list[Caution]:
        """What the trims remove that the agent needed."""
        if self.prompts.wanted:
            return []
        intended = {position for position, name in self.changed_by.items() if name == DropSuperseded.NAME}
        return guards.find_losses(self.context, self.original.parts, self.trimmed.parts, intended)

    @cached_property
    def warnings(self) -> list[Caution]:
        """The guards, then all else that bears on the result."""
        return [*self.guards, *guards.record_cautions(self.context), *self._cautions, *self._remarks()]

    def _trimmed(self, start: list[Part]) -> list[Part]:
        edits: dict[int | None, str] = dict(self.recipe.edits)
        off = {*self.recipe.without, *(position for position, text in edits.items() if not text.strip())}
        parts = [
            _edit(part, edits[part.position]) if part.position in edits else part
            for part in start
            if part.position not in off
        ]
        parts = self._booked(start, parts, BY_HAND)
        for trim in self.trims:
            parts = self._booked(parts, self.context.apply(trim, parts, self.prompts), trim.NAME)
        return parts

    def _booked(self, before: list[Part], after: list[Part], name: str) -> list[Part]:
        after = drop_unpaired(after)
        now = {part.position: part for part in after}
        self.changed_by |= {p.position: name for p in before if p.position is not None and now.get(p.position) != p}
        return after

    def _remarks(self) -> Iterator[Caution]:
        if self.dialect != self._recorded:
            yield Caution(
                "translated",
                f"The call was recorded as {DIALECT_NAMES[self._recorded]} and is translated to "
                f"{DIALECT_NAMES[self.dialect]} on both sides. Settings that only its provider has are left out.",
            )
        if self._refused:
            names = ", ".join(self._refused)
            yield Caution(
                "settings-dropped", f"Another model may reject the recorded {names}, so both sides go without."
            )
        if self._thinking:
            yield Caution(
                "thinking-dropped",
                f"Claude rejects its earlier thinking once anything before it changes, so both sides go without "
                f"{counted(self._thinking, 'thinking block')}. Within a tool turn, a thinking budget is off too.",
            )
        if self.prompts.wanted:
            yield Caution(
                "needs-model",
                f"A model has yet to write {counted(len(self.prompts.wanted), 'passage')} of the trimmed side. "
                "Until the replay is run, the tokens leave that text out, and what it loses cannot be checked.",
            )
        window = self.context.ledger.prices.window(self.call.model)
        if window and self.original.tokens > window:
            yield Caution("too-long", f"The original has about {self.original.tokens:,} tokens; {window:,} fit.")
        before, after = self.charges
        if before.cost is not None and after.cost is not None and after.cost > before.cost and after.read < before.read:
            yield Caution(
                "cache-break",
                f"The trim changes the start of the input, which breaks the cache: this call's input would cost "
                f"{money(after.cost)} in place of {money(before.cost)}.",
            )
        for trim in self.trims:
            if trim.hindsight:
                yield Caution("hindsight", f"“{trim.TITLE}” uses hindsight, which production does not have.")


def _edit(part: Part, text: str) -> Part:
    is_json = part.block.kind in (Kind.TOOL_SCHEMA, Kind.OUTPUT_SCHEMA, Kind.TOOL_CALL)
    if is_json and embedded(part.block.text) is not None and not isinstance(embedded(text), dict):
        raise Refusal("An edited schema or tool call must still be a JSON object.")
    return part.with_text(text)
