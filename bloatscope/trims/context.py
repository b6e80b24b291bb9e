"""One call of a recorded run, with all that came before and after it."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from dataclasses import replace as revise
from functools import cache, cached_property, lru_cache

from msgspec import Struct
from msgspec.structs import replace

from bloatscope.analysis.evidence.references import References
from bloatscope.analysis.facts import find_facts
from bloatscope.analysis.facts.model import Fact
from bloatscope.analysis.pipeline import Analysis
from bloatscope.text.wording import format_count
from bloatscope.tokens.ledger import Ledger
from bloatscope.tokens.sources import Source, find_source
from bloatscope.trims.base import Trim
from bloatscope.trims.history import History, PendingPrompts, cut_run
from bloatscope.trims.parts import Part, make_parts
from ingest.errors import Refusal
from ingest.model import Call, Fidelity, Kind, Run, expand

_references = lru_cache(maxsize=4)(References)


class Caution(Struct, frozen=True):
    """Something to know before trusting a replay."""

    kind: str
    detail: str


@dataclass(frozen=True)
class CallContext:
    analysis: Analysis
    number: int
    tools_called_with: Callable[[str, str], Collection[str]] | None = None
    """Takes a run's id and a tag, and gives the tools that any run with the same value of the tag called."""

    def __post_init__(self) -> None:
        if not 1 <= self.number <= len(self.run.calls):
            raise Refusal(f"There is no call {self.number}: this run has {format_count(len(self.run.calls), 'call')}.")

    @property
    def run(self) -> Run:
        return self.analysis.run

    @property
    def ledger(self) -> Ledger:
        return self.analysis.ledger

    @property
    def call(self) -> Call:
        return self.run.call(self.number)

    @cached_property
    def parts(self) -> list[Part]:
        """The input as it was recorded."""
        return make_parts(self.run.input(self.call), self.call.positions())

    @property
    def has_input(self) -> bool:
        """Whether the log holds any message of the input. A redacted log may list only the tools."""
        kinds = (self.run.blocks[position].kind for position in expand(self.call.spans))
        said = any(kind not in (Kind.TOOL_SCHEMA, Kind.OUTPUT_SCHEMA) for kind in kinds)
        return said and self.call.fidelity is not Fidelity.USAGE_ONLY

    @property
    def references(self) -> References:
        return _references(self.ledger)

    @cached_property
    def history(self) -> History:
        find = cache(lambda: self.find_known_facts(self.history.ledger))
        return History(cut_run(self.run, self.number), prices=self.ledger.prices, known_facts=find)

    def find_known_facts(self, request: Ledger) -> list[Fact]:
        """Find the facts in one request, as an agent would, and heed what the user dismissed or added."""
        found = {fact.id: fact for fact in find_facts(request) if fact.id not in self.analysis.dismissed}
        others = (fact for fact in self.analysis.facts if fact.id not in found and fact.holds_at(self.number))
        # A fact that the whole run shows and this request does not is hindsight, unless the user added it.
        added = (fact for fact in others if fact.model_found or fact.id not in _list_found_ids(self.ledger))
        return [*found.values(), *(replace(fact, until_call=None) for fact in added)]

    @property
    def recording(self) -> CallContext:
        """The recorded call whose future a trim with hindsight is shown."""
        return self

    def apply(self, trim: Trim, parts: list[Part], prompts: PendingPrompts | None = None) -> list[Part]:
        """Apply a trim at this call. It is shown the future only if it declares hindsight."""
        if trim.hindsight:
            return trim.apply_in_hindsight(parts, self.recording)
        return trim.apply(parts, revise(self.history, ask_model=prompts.answer) if prompts else self.history)

    def at(self, number: int) -> CallContext:
        """Move to another call of the same run."""
        return CallContext(self.analysis, number, self.tools_called_with)

    def tokens(self, part: Part) -> int:
        if part.position is not None and not part.changed:
            return self.ledger.tokens[part.position]
        return self.history.count_tokens(part)

    def source(self, part: Part) -> Source:
        return find_source(part.block) if part.position is None else self.ledger.sources[part.position]


@lru_cache(maxsize=4)
def _list_found_ids(ledger: Ledger) -> set[str]:
    return {fact.id for fact in find_facts(ledger)}
