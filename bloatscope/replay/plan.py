"""Both sides of a replay, ready to send. Preparing them sends nothing and changes nothing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from bloatscope.providers.endpoints import Endpoint, Provider, find_provider
from bloatscope.providers.wire import LONG_REPLY, finish_body
from bloatscope.replay.baseline import DIALECT_NAMES, make_baseline
from bloatscope.text.wording import format_count, format_money
from bloatscope.tokens import caching
from bloatscope.tokens.estimator import estimate, get_estimator
from bloatscope.tokens.sources import Source
from bloatscope.tokens.terms import classify_block, find_place
from bloatscope.trims import guards, parameters, parse_trims
from bloatscope.trims.context import CallContext, Caution
from bloatscope.trims.drop_superseded import DropSuperseded
from bloatscope.trims.history import PendingPrompts
from bloatscope.trims.parts import Part
from bloatscope.trims.repair import drop_unpaired, repair
from bloatscope.trims.thinking import is_signed_thinking
from ingest.dialects import openai_chat
from ingest.dialects.assemble import assemble
from ingest.errors import Refusal
from ingest.jsonio import JsonObject, parse_embedded
from ingest.model import Block, Call, Kind, Role, Usage

Edits = tuple[tuple[int, str], ...]
BY_HAND = "by hand"
_USUAL_REPLY_TOKENS = 300


class Recipe(Struct, frozen=True, omit_defaults=True):
    """How the trimmed side is made. Blocks are given by position."""

    trims: tuple[str, ...] = ()
    without: tuple[int, ...] = ()
    edits: Edits = ()


@dataclass
class Side:
    plan: Plan
    parts: Sequence[Part]

    @cached_property
    def blocks(self) -> list[Block]:
        return [part.block for part in self.parts]

    @cached_property
    def request(self) -> JsonObject:
        """The body, exactly as it is sent."""
        call, endpoint = self.plan.call, self.plan.endpoint
        offered = {block.name for block in self.blocks if block.kind is Kind.TOOL_SCHEMA}
        body = assemble(self.blocks, call.dialect, parameters.fit_tool_choice(call.params, offered))
        return finish_body(body, call.dialect, endpoint, long=(self.usage.output or 0) > LONG_REPLY // 4)

    @cached_property
    def tokens(self) -> int:
        """The input tokens, estimated in the same way for both sides."""
        return estimate(self.blocks, self.plan.call)

    @cached_property
    def by_source(self) -> dict[Source, int]:
        """The tokens of each source, which add up to `tokens`."""
        call = self.plan.call
        estimator = get_estimator(call.model, call.dialect)
        found = Counter(estimator.overhead(call, Counter(map(classify_block, self.blocks))))
        for index, part in enumerate(self.parts):
            found[self.plan.context.source(part)] += estimator.block(part.block, find_place(self.blocks, index))
        return {source: found[source] for source in Source if found[source]}

    @cached_property
    def usage(self) -> Usage:
        """What sending it once is expected to take, with no cache and a reply as long as the recorded one."""
        call = self.plan.call
        reply = min(call.usage.output or _USUAL_REPLY_TOKENS, parameters.read_reply_limit(call.params) or 10**9)
        return Usage(input=self.tokens, output=reply)


class Plan:
    """Makes both sides. With no endpoint, they stay in the recorded dialect."""

    def __init__(
        self,
        context: CallContext,
        recipe: Recipe | None = None,
        endpoint: Endpoint | None = None,
        written: Mapping[str, str] | None = None,
        *,
        varied: bool = False,
    ) -> None:
        """`written` is what a model wrote for the trims. `varied` says that the input will change, recipe or not."""
        if not context.has_input:
            raise Refusal(
                f"The log does not hold this call's input, so it cannot be replayed. {context.call.gap or ''}"
            )
        self.context, self.recipe, self.endpoint, self.varied = context, recipe or Recipe(), endpoint, varied
        self.trims = parse_trims(self.recipe.trims)
        self.prompts = PendingPrompts(written or {})
        self.changed_by: dict[int, str] = {}
        """Names the last trim to touch each position that went or changed."""
        self._recorded = context.call.dialect if context.call.dialect in DIALECT_NAMES else openai_chat.NAME
        self.dialect = endpoint.choose_dialect(self._recorded) if endpoint else self._recorded
        start, self._cautions = make_baseline(context, self.dialect)
        left = self._trim(start)
        self.differs = left != start
        self._thinking = sum(is_signed_thinking(part.block) for part in start) if self.differs or varied else 0
        if self._thinking:
            start, left = ([p for p in side if not is_signed_thinking(p.block)] for side in (start, left))
        self.original = self.variant(start, start)
        self.trimmed = self.variant(left, start) if self.differs else Side(self, self.original.parts)

    def variant(self, parts: Sequence[Part], before: Sequence[Part] | None = None) -> Side:
        """Make another version of the original side into a valid request."""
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
        """The settings that the provider's own API does not have, and those that another model may reject."""
        endpoint = self.endpoint
        if not endpoint or (endpoint.provider is Provider.COMPATIBLE and not endpoint.is_azure):
            return []
        refused = self._params.keys() - parameters.ACCEPTED[self.dialect]
        is_recorded = find_provider(self.context.call.model) == (endpoint.provider, endpoint.model)
        if not (is_recorded or endpoint.is_azure):
            refused |= parameters.list_refused(endpoint.model) & self._params.keys()
        return sorted(refused)

    @property
    def priced_as(self) -> Call:
        """A model with no price, such as a local one, stands in for the recorded model, whose bill is what matters."""
        return self.call if self.context.ledger.prices.rates(self.call.model) else self.context.call

    @cached_property
    def charges(self) -> tuple[caching.Charge, caching.Charge]:
        """What each side's input would cost in the run, had the call before it been trimmed in the same way."""
        ledger, number = self.context.ledger, self.context.number
        before: tuple[Sequence[Block], Sequence[Block]] = (), ()
        if (previous := ledger.lifetimes.step(number).previous) and (context := self.context.at(previous)).has_input:
            earlier = Plan(context, self.recipe, self.endpoint, varied=self.varied)
            before = earlier.original.blocks, earlier.trimmed.blocks
        # The recorded model keeps its recorded price, whatever name it is sent under.
        maker = find_provider(self.context.call.model)
        is_same = self.priced_as.model in (self.context.call.model, maker and maker[1])
        original, trimmed = (
            caching.charge_variant(ledger, number, side.blocks, blocks, None if is_same else self.call)
            for side, blocks in zip((self.original, self.trimmed), before, strict=True)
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
        return [*self.guards, *guards.check_record(self.context), *self._cautions, *self._list_remarks()]

    def _trim(self, start: list[Part]) -> list[Part]:
        edits: dict[int | None, str] = dict(self.recipe.edits)
        off = {*self.recipe.without, *(position for position, text in edits.items() if not text.strip())}
        parts = [
            _edit(part, edits[part.position]) if part.position in edits else part
            for part in start
            if part.position not in off
        ]
        by_hand = parts = self._book(start, parts, BY_HAND)
        for trim in self.trims:
            parts = self._book(parts, self.context.apply(trim, parts, self.prompts), trim.NAME)
        self.changed_by |= {
            part.position: BY_HAND for part in by_hand if part.position in edits and part.position is not None
        }
        return _restore_edits(by_hand, parts, edits.keys())

    def _book(self, before: list[Part], after: list[Part], name: str) -> list[Part]:
        after = drop_unpaired(after)
        now = {part.position: part for part in after}
        self.changed_by |= {p.position: name for p in before if p.position is not None and now.get(p.position) != p}
        return after

    def _list_remarks(self) -> Iterator[Caution]:
        if self.dialect != self._recorded:
            yield Caution(
                "translated",
                f"The call was recorded as {DIALECT_NAMES[self._recorded]} and is translated to "
                f"{DIALECT_NAMES[self.dialect]} on both sides. Settings that only its provider has are left out.",
            )
        if self._refused:
            names = ", ".join(self._refused)
            yield Caution(
                "settings-dropped",
                f"The model or its provider may reject the recorded {names}, so both sides go without.",
            )
        if self._thinking:
            yield Caution(
                "thinking-dropped",
                f"Claude rejects its earlier thinking once anything before it changes, so both sides go without "
                f"{format_count(self._thinking, 'thinking block')}. Within a tool turn, a thinking budget is off too.",
            )
        if self.prompts.wanted:
            yield Caution(
                "needs-model",
                f"A model has yet to write {format_count(len(self.prompts.wanted), 'passage')} of the trimmed side. "
                "Until the replay is run, the tokens leave that text out, and what it loses cannot be checked.",
            )
        window = self.context.ledger.prices.window(self.call.model)
        if window and self.original.tokens > window:
            yield Caution("too-long", f"The original has about {self.original.tokens:,} tokens; {window:,} fit.")
        before, after = self.charges
        was, now = before.cost_with_cache or 0, after.cost_with_cache or 0
        if now > was and (after.cost_without_cache or 0) - now < (before.cost_without_cache or 0) - was:
            unlogged = "" if was == before.cost else "with a working cache, which the log does not record, "
            yield Caution(
                "cache-break",
                f"The trim changes the start of the input, which breaks the cache: {unlogged}this call's input would "
                f"cost {format_money(now)} in place of {format_money(was)}.",
            )
        for trim in self.trims:
            if trim.hindsight:
                yield Caution("hindsight", f"“{trim.TITLE}” uses hindsight, which production does not have.")


def _restore_edits(by_hand: list[Part], trimmed: list[Part], edited: Collection[int | None]) -> list[Part]:
    """Send each edited block as it was typed, even where a trim changed or removed it."""
    if not edited:
        return trimmed
    pairs = {part.pair for part in by_hand if part.position in edited} - {None}
    order: dict[int | None, int] = {
        part.position: index for index, part in enumerate(by_hand) if part.position is not None
    }
    parts = list(trimmed)
    for index, part in enumerate(by_hand):
        if part.position is None or not (part.position in edited or part.pair in pairs):
            continue
        places = [at for at, other in enumerate(parts) if other.position == part.position]
        if not places:
            later = (at for at, other in enumerate(parts) if order.get(other.position, -1) > index)
            parts.insert(next(later, len(parts)), part)
        elif part.position in edited:
            parts[places[0]] = part
    return parts


def _edit(part: Part, text: str) -> Part:
    is_json = part.block.kind in (Kind.TOOL_SCHEMA, Kind.OUTPUT_SCHEMA, Kind.TOOL_CALL)
    if is_json and parse_embedded(part.block.text) is not None and not isinstance(parse_embedded(text), dict):
        raise Refusal("An edited schema or tool call must still be a JSON object.")
    return part.with_text(text)
