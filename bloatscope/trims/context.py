"""One recorded call, in the form that trims work on."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from msgspec import Struct
from msgspec.structs import replace

from bloatscope.analysis.evidence.references import References
from bloatscope.analysis.pipeline import Analysis
from bloatscope.text.wording import counted
from bloatscope.tokens.estimator import estimator_for
from bloatscope.tokens.ledger import Ledger
from bloatscope.tokens.sources import Source, source_of
from ingest.dialects.rewrite import with_text
from ingest.errors import Refusal
from ingest.model import Block, Call, Fidelity, Kind, Role, Run, Seam, block, expand
from ingest.pairing import pair_tools


class Part(Struct, frozen=True):
    """A block of a request in the making."""

    block: Block
    position: int | None = None
    """Where it stands in the run; None for what a trim wrote."""
    message: int | None = None
    """Pieces with the same number were one message."""
    pair: int | None = None
    """A tool call and its result share a number."""
    changed: bool = False

    def saying(self, text: str) -> Part:
        return replace(self, block=with_text(self.block, text), changed=True)

    @property
    def is_turn(self) -> bool:
        """Part of the conversation, as against instructions and schemas."""
        return self.block.role is not Role.SYSTEM


class Caution(Struct, frozen=True):
    """Something to know before trusting a replay."""

    kind: str
    detail: str


def note(text: str, role: Role = Role.USER) -> Part:
    """A message that the recording does not have."""
    return Part(block(Kind.TEXT, role, text), changed=True)


_references = lru_cache(maxsize=4)(References)


@dataclass(frozen=True)
class CallContext:
    analysis: Analysis
    number: int
    tools_called_with: Callable[[str, str], Collection[str]] | None = None
    """Given a run's id and a tag: the tools called by any run with the same value for it."""

    def __post_init__(self) -> None:
        if not 1 <= self.number <= len(self.run.calls):
            raise Refusal(f"There is no call {self.number}: this run has {counted(len(self.run.calls), 'call')}.")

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
    def pieces(self) -> list[Part]:
        """The input as it was recorded."""
        blocks = self.run.input(self.call)
        partner = pair_tools(blocks)
        pieces, message = [], 0
        for index, (item, position) in enumerate(zip(blocks, self.call.positions(), strict=True)):
            message += item.seam is Seam.MESSAGE
            paired = index in partner and partner.get(partner[index]) == index
            pieces.append(Part(item, position, message, min(index, partner[index]) if paired else None))
        return pieces

    @property
    def has_input(self) -> bool:
        """A log with its messages redacted may still list the tools."""
        kinds = (self.run.blocks[position].kind for position in expand(self.call.spans))
        said = any(kind not in (Kind.TOOL_SCHEMA, Kind.OUTPUT_SCHEMA) for kind in kinds)
        return said and self.call.fidelity is not Fidelity.USAGE_ONLY

    @cached_property
    def dropped(self) -> list[int]:
        """The positions that earlier calls of this thread sent, and this one does not."""
        sent, thread = set(self.call.positions()), self.call.thread
        return [
            position
            for position, stays in enumerate(self.ledger.carry.stays)
            if position not in sent and any(stay.thread == thread and stay.first < self.number for stay in stays)
        ]

    @property
    def references(self) -> References:
        return _references(self.ledger)

    def at(self, number: int) -> CallContext:
        """Another call of the same run."""
        return CallContext(self.analysis, number, self.tools_called_with)

    def tokens(self, piece: Part) -> int:
        if piece.position is not None and not piece.changed:
            return self.ledger.tokens[piece.position]
        return estimator_for(self.call.model, self.call.dialect).block(piece.block)

    def source(self, piece: Part) -> Source:
        return source_of(piece.block) if piece.position is None else self.ledger.sources[piece.position]

    def tool(self, piece: Part) -> str | None:
        return None if piece.position is None else self.ledger.tool(piece.position)

    def transcript(self, pieces: Iterable[Part]) -> str:
        """For a model to read."""
        turns = (piece for piece in pieces if piece.is_turn and piece.block.text)
        return "\n\n".join(f"{self.label(piece)}: {piece.block.text}" for piece in turns)

    def label(self, piece: Part) -> str:
        """What the piece is, for people."""
        item, tool = piece.block, self.tool(piece) or "a tool"
        match item.kind:
            case Kind.TOOL_SCHEMA:
                return f"Schema of {tool}"
            case Kind.TOOL_CALL:
                return f"Call to {tool}"
            case Kind.TOOL_RESULT:
                return f"Result of {tool}"
            case Kind.TEXT:
                return "System prompt" if item.role is Role.SYSTEM else item.role.value.capitalize()
        return item.kind.value.replace("-", " ").capitalize()


def turn_starts(pieces: Sequence[Part]) -> tuple[list[int], list[int]]:
    """The index at which each message starts, and those of them that part no call from its result."""
    starts: list[int] = []
    whole: list[int] = []
    waiting: set[int] = set()
    for index, piece in enumerate(pieces):
        opens = not starts or piece.message is None or pieces[starts[-1]].message != piece.message
        # The Responses API writes one reply as several items.
        goes_on = bool(starts) and piece.block.role is pieces[index - 1].block.role is Role.ASSISTANT
        if piece.is_turn and opens and not goes_on:
            starts.append(index)
            whole += [] if waiting else [index]
        if piece.pair is not None:
            waiting ^= {piece.pair}
    return starts, whole


def latest_messages(pieces: Sequence[Part], count: int) -> int:
    """The index from which at most `count` messages run, or else the last call and its results."""
    starts, whole = turn_starts(pieces)
    if len(starts) <= count:
        return 0
    return next((start for start in whole if start >= starts[-count]), whole[-1])


def replace_history(pieces: Sequence[Part], cut: int, digest: Part) -> list[Part]:
    """With `digest` in place of the conversation before `cut`."""
    return [*(piece for piece in pieces[:cut] if not piece.is_turn), digest, *pieces[cut:]]
