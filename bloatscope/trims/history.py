"""What an agent can know when it makes a call. A trim is given this, and nothing that came later."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ingest.jsonio import digest
from ingest.model import Call, Run, Usage

if TYPE_CHECKING:
    from bloatscope.analysis.facts.model import Fact
    from bloatscope.tokens.ledger import Ledger
    from bloatscope.tokens.prices import Prices
    from bloatscope.trims.parts import Part

_UNWRITTEN = "[A model writes this when the replay is run.]"


class PendingPrompts:
    """Answers a trim's prompts from what a model has written, and lists those that have no answer yet."""

    def __init__(self, written: Mapping[str, str]) -> None:
        self._written = written
        self.wanted: dict[str, str] = {}
        """The prompts with no answer, by their digest."""

    def answer(self, prompt: str) -> str:
        if (key := digest(prompt)) in self._written:
            return self._written[key]
        self.wanted[key] = prompt
        return _UNWRITTEN


@dataclass(frozen=True)
class History:
    """Counting tokens and finding facts load a lot, so each is imported only when a trim asks for it."""

    run: Run
    """Ends with the request that is being trimmed, which has no reply."""
    ask_model: Callable[[str], str] = lambda _: _UNWRITTEN
    prices: Prices | None = None
    known_facts: Callable[[], list[Fact]] | None = None
    """Gives the facts where they were found already. Otherwise they are sought in the request."""

    @property
    def call(self) -> Call:
        return self.run.calls[-1]

    @cached_property
    def ledger(self) -> Ledger:
        """The run's blocks, counted as if this request were its only call."""
        from bloatscope.tokens.ledger import Ledger

        return Ledger(replace(self.run, calls=(self.call,)), self.prices)

    @cached_property
    def facts(self) -> list[Fact]:
        """The values that stand replaced at this call, oldest change first."""
        from bloatscope.analysis.facts import find_facts

        facts = self.known_facts() if self.known_facts else find_facts(self.ledger)
        return sorted((fact for fact in facts if fact.until_call is None), key=lambda fact: fact.new_mark.position)

    @cached_property
    def dropped(self) -> dict[int, int]:
        """Maps each position that this thread no longer sends to the last call that sent it."""
        from bloatscope.tokens.block_lifetimes import BlockLifetimes

        ends = (
            (position, stay.last)
            for position, stays in enumerate(BlockLifetimes(self.run).stays)
            for stay in stays
            if stay.thread == self.call.thread
        )
        return {position: last for position, last in dict(ends).items() if last < len(self.run.calls)}

    def count_tokens(self, part: Part) -> int:
        from bloatscope.tokens.estimator import get_estimator

        return get_estimator(self.call.model, self.call.dialect).block(part.block)


def cut_run(run: Run, number: int) -> Run:
    """Cut a run where a call is about to be sent. Its reply, its usage and the run's outcome are not yet known."""
    call = run.call(number)
    end = max([call.reply[0], *(end for _, end in call.spans)])
    blocks = list(run.blocks[:end])
    for position, variant in call.variants:
        blocks[position] = variant
    request = replace(
        call,
        reply=(end, end),
        variants=(),
        usage=Usage(),
        response_id=None,
        seconds=None,
        error=None,
        finish_reason=None,
    )
    calls = (*run.calls[: number - 1], request)
    return Run(
        id=run.id,
        name=run.name,
        format=run.format,
        blocks=tuple(blocks),
        calls=calls,
        retrieval_tools=run.retrieval_tools,
    )
