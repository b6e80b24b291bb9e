"""A request as a list of parts, which is the form that trims work on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ingest.dialects.base import COMPACTION
from ingest.dialects.rewrite import replace_text
from ingest.model import Block, Kind, Role, Seam, make_block
from ingest.pairing import pair_tools

_TYPED_RESULTS = ("computer_call_output", "shell_call_output")
_MOST_REMEMBERED = 8192
_rewritten: dict[tuple[str, str], Block] = {}


class Part(Struct, frozen=True):
    """One block of a request that is being trimmed."""

    block: Block
    position: int | None = None
    """Where the block stands in the run. It is None for a block that a trim wrote."""
    message: int | None = None
    """Parts with the same number were one message."""
    pair: int | None = None
    """A tool call and its result share a number."""
    changed: bool = False
    tool: str | None = None
    """The tool that a schema, a call or a result belongs to."""

    def with_text(self, text: str) -> Part:
        """Replace the text. A summary that the provider wrote must go back as it came, so it stays."""
        if self.block.name == COMPACTION:
            return self
        # Every later call makes the same change, and hashing the new block is most of its cost.
        if (rewritten := _rewritten.get((self.block.hash, text))) is None:
            if len(_rewritten) >= _MOST_REMEMBERED:
                _rewritten.clear()
            rewritten = _rewritten[self.block.hash, text] = replace_text(self.block, text)
        return replace(self, block=rewritten, changed=True)

    def shorten(self, text: str) -> Part:
        """Replace the text if that makes it shorter, unless the part holds an image, which would be lost."""
        return self if self.block.media else self.replace_if_shorter(text)

    def replace_if_shorter(self, text: str) -> Part:
        """Replace the text only if that makes the part smaller. Images in the part go too."""
        is_shorter = len(text) < len(self.block.text) or self.block.media
        return self.with_text(text) if is_shorter and not self._is_typed else self

    @property
    def _is_typed(self) -> bool:
        """Whether the provider reads the part as a structure, so that text cannot take its place."""
        sent = self.block.native and self.block.native.part
        return (isinstance(sent, dict) and sent.get("type") in _TYPED_RESULTS) or '"tool_reference"' in self.block.text

    @property
    def is_turn(self) -> bool:
        """Whether the part belongs to the conversation, and not to the instructions or schemas."""
        return self.block.role is not Role.SYSTEM

    @property
    def is_pinned(self) -> bool:
        """Whether the part stays when older turns are cut: instructions, schemas and the provider's own summary."""
        return not self.is_turn or self.block.name == COMPACTION

    @property
    def label(self) -> str:
        tool = self.tool or "a tool"
        match self.block.kind:
            case Kind.TOOL_SCHEMA:
                return f"Schema of {tool}"
            case Kind.TOOL_CALL:
                return f"Call to {tool}"
            case Kind.TOOL_RESULT:
                return f"Result of {tool}"
            case Kind.TEXT:
                return self.block.role.value.capitalize() if self.is_turn else "System prompt"
        return self.block.kind.value.replace("-", " ").capitalize()


def make_parts(blocks: Sequence[Block], positions: Iterable[int]) -> list[Part]:
    """Number the messages of one input, and pair its tool calls with their results."""
    partner = pair_tools(blocks)
    parts, message = [], 0
    for index, (item, position) in enumerate(zip(blocks, positions, strict=True)):
        message += item.seam is Seam.MESSAGE
        first = min(index, partner.get(index, index))
        paired = index in partner and partner.get(partner[index]) == index
        tool = blocks[first].name if item.kind in (Kind.TOOL_SCHEMA, Kind.TOOL_CALL, Kind.TOOL_RESULT) else None
        parts.append(Part(item, position, message, first if paired else None, tool=tool))
    return parts


def make_note(text: str, role: Role = Role.USER) -> Part:
    """Make a message that the recording does not have."""
    return Part(make_block(Kind.TEXT, role, text), changed=True)


def format_transcript(parts: Iterable[Part]) -> str:
    """Write the conversation out for a model to read."""
    return "\n\n".join(f"{part.label}: {part.block.text}" for part in parts if part.is_turn and part.block.text)


def find_turn_starts(parts: Sequence[Part]) -> tuple[list[int], list[int]]:
    """Find the index at which each message starts, and those of them where a cut parts no call from its result."""
    starts: list[int] = []
    safe_cuts: list[int] = []
    open_calls: set[int] = set()
    for index, part in enumerate(parts):
        opens = not starts or part.message is None or parts[starts[-1]].message != part.message
        # The Responses API writes one reply as several items.
        goes_on = bool(starts) and part.block.role is parts[index - 1].block.role is Role.ASSISTANT
        if part.is_turn and opens and not goes_on:
            starts.append(index)
            if not open_calls:
                safe_cuts.append(index)
        if part.pair is not None:
            open_calls ^= {part.pair}
    return starts, safe_cuts


def find_call_ends(parts: Sequence[Part]) -> list[int]:
    """Find where the input of each call ended: before each reply, and at the end for this call."""
    from_model = [part.block.role is Role.ASSISTANT for part in parts]
    return [*(index for index in range(1, len(parts)) if from_model[index] and not from_model[index - 1]), len(parts)]


def find_cut(parts: Sequence[Part], messages: int) -> int:
    """Find the index after which at most that many messages stand. The last call and its results always stay."""
    starts, safe_cuts = find_turn_starts(parts)
    if len(starts) <= messages:
        return 0
    return next((cut for cut in safe_cuts if cut >= starts[-messages]), safe_cuts[-1])


def replace_history(parts: Sequence[Part], cut: int, summary: Part) -> list[Part]:
    """Put `summary` in place of the conversation before `cut`."""
    return [*(part for part in parts[:cut] if part.is_pinned), summary, *parts[cut:]]
