"""Run, Call and Block: the only shapes that the rest of Bloatscope sees.

A run lists each piece of content once per occurrence, in order of first appearance. An index into
that list is a *position*. A call names ranges of positions, so a long run grows linearly.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import StrEnum
from itertools import chain, starmap

from msgspec import Struct
from msgspec.structs import replace

from ingest.jsonio import Json, JsonObject, digest, dumps, make_printable

MAIN_THREAD = "main"
NO_TOOLS = "The log does not record the tools that were offered."
"""Opens a gap that is about the tools alone, and that `--tools` therefore closes."""
Span = tuple[int, int]
"""A half-open range of positions."""


class Kind(StrEnum):
    TEXT = "text"
    TOOL_SCHEMA = "tool-schema"
    OUTPUT_SCHEMA = "output-schema"
    TOOL_CALL = "tool-call"
    TOOL_RESULT = "tool-result"
    DOCUMENT = "document"
    REASONING = "reasoning"
    MEDIA = "media"
    OTHER = "other"


class Role(StrEnum):
    SYSTEM = "system"
    USER = "user"
    ASSISTANT = "assistant"
    TOOL = "tool"


class Seam(StrEnum):
    """How a block attaches to the one before it."""

    MESSAGE = "message"
    PART = "part"
    TEXT = "text"  # the same string goes on, as where a passage sits inside a prompt


class Fidelity(StrEnum):
    """How complete the record of a call's input is."""

    EXACT = "exact"
    REBUILT = "rebuilt"
    PARTIAL = "partial"
    USAGE_ONLY = "usage-only"


class Outcome(StrEnum):
    SUCCESS = "success"
    FAILURE = "failure"


class Media(Struct, frozen=True, omit_defaults=True):
    """An image, a sound or a file: counted by rule, never as text."""

    type: str
    digest: str
    width: int | None = None
    height: int | None = None
    detail: str | None = None


class Native(Struct, frozen=True):
    """A block in its provider's own JSON, and where in the request it goes."""

    dialect: str
    slot: str
    """A path such as `system`, `tools[]` or `messages[].content[]`."""
    part: Json
    frame: JsonObject | None = None
    """The enclosing message without its parts, where the slot has one."""


class Block(Struct, frozen=True):
    """One piece of input. Make one with `block`, change one with `revised`: both set the hashes."""

    kind: Kind
    role: Role
    text: str
    """What the model reads. For a tool call its arguments, for a schema its JSON."""
    name: str | None = None
    call_id: str | None = None
    error: bool = False
    media: tuple[Media, ...] = ()
    seam: Seam = Seam.MESSAGE
    native: Native | None = None
    """None where the log holds no provider's JSON, and on blocks that a trim wrote."""
    key: str = ""
    """Names the content, whatever its wrapping: a moved cache marker leaves it the same."""
    hash: str = ""
    """Names the exact block."""


def make_block(
    kind: Kind,
    role: Role,
    text: str,
    *,
    name: str | None = None,
    call_id: str | None = None,
    error: bool = False,
    media: tuple[Media, ...] = (),
    seam: Seam = Seam.MESSAGE,
    native: Native | None = None,
) -> Block:
    name = make_printable(str(name)) if name else None
    call_id = make_printable(str(call_id)) if call_id else None
    return revise(Block(kind, role, make_printable(text), name, call_id, error, media, seam, native))


def revise(original: Block, **changes: object) -> Block:
    new = replace(original, **changes)
    # Frameworks re-serialise arguments between a reply and the next request.
    content = "".join(new.text.split()) if new.kind is Kind.TOOL_CALL else new.text
    name = "" if new.kind is Kind.TOOL_RESULT else new.name or ""
    key = digest(new.kind, new.role, content, name, new.call_id or "", *(item.digest for item in new.media))
    native = new.native and (new.native.dialect, new.native.slot, new.native.part, new.native.frame)
    return replace(new, key=key, hash=digest(key, dumps((new.name, new.error, new.seam, native or new.text))))


class Usage(Struct, frozen=True):
    """The provider's own figures. None is unknown, never zero."""

    input: int | None = None
    """The input that the model answered from: cache reads and writes are inside it, once."""
    cached: int | None = None
    cache_write: int | None = None
    output: int | None = None
    """All that was billed as output, reasoning included."""
    long_cache_write: int | None = None
    """The part of `cache_write` that is kept for an hour, which costs more."""
    reasoning: int | None = None
    """The part of `output` that was reasoning."""
    tier: str | None = None
    """The tier of service that was served, such as `flex`, `priority` or `batch`."""
    speed: str | None = None
    others: tuple[Inference, ...] = ()
    """What else the request was billed for. It adds to the cost, and not to the size of the input."""


class Inference(Struct, frozen=True):
    """Further work that a provider did within one request."""

    kind: str
    """`compaction`, `advisor`, `tool use`, or `message` for another turn of a loop that the provider ran."""
    usage: Usage
    model: str | None = None
    """None for the call's own model."""


class RoughUsage(Struct, frozen=True):
    """Figures that a log rounds, or gives only for several calls together. They scale the estimates."""

    usage: Usage
    calls: int = 1
    """How many calls they are for: the one that holds them, and the latest of its model before it."""


class EditKind(StrEnum):
    TOOL_RESULTS = "tool-results"
    THINKING = "thinking"
    COMPACTION = "compaction"


class ProviderEdit(Struct, frozen=True):
    """A change that the provider says it made to an input before the model read it."""

    kind: EditKind
    count: int | None = None
    """How many tool results, or turns of thinking, it cleared."""
    tokens: int | None = None


class Call(Struct, frozen=True, kw_only=True):
    """One request and its reply. A reader fills in what it knows; `RunBuilder` sets the positions."""

    id: str = ""
    """Stable within the run: the same call has the same id whenever it is read."""
    response_id: str | None = None
    """The provider's id for the reply, by which a call is known in any file."""
    thread: str = MAIN_THREAD
    model: str | None = None
    dialect: str = "openai-chat"
    params: JsonObject = {}
    """The request without its blocks."""
    usage: Usage = Usage()
    rough: RoughUsage | None = None
    started_at: float | None = None
    seconds: float | None = None
    error: str | None = None
    finish_reason: str | None = None
    fidelity: Fidelity = Fidelity.EXACT
    tools_known: bool = True
    gap: str | None = None
    """What the log leaves out of this input, why, and which setting would record it."""
    window: int | None = None
    """The context window, where the log states it."""
    continues: str | None = None
    """The id of the response or conversation that the provider kept, and that this request carries on."""
    edits: tuple[ProviderEdit, ...] = ()
    trace_id: str | None = None
    """A gateway's id that holds requests together, but that may have been made up for this one alone."""
    supplied: tuple[str, ...] = ()
    """What the user's options filled in: `model`, `tools` or both."""
    spans: tuple[Span, ...] = ()
    reply: Span = (0, 0)
    variants: tuple[tuple[int, Block], ...] = ()
    """Positions that this call sent in other JSON than the run's list has, with the same content."""

    @property
    def complete(self) -> bool:
        return self.tools_known and self.gap is None and self.fidelity in (Fidelity.EXACT, Fidelity.REBUILT)

    @property
    def may_be_edited(self) -> bool:
        """Whether the provider shortened this input, or was asked to do so when it grew long."""
        passed_on = self.params.get("additionalModelRequestFields") or self.params.get("extra_body")
        asked = self.params | passed_on if isinstance(passed_on, dict) else self.params
        return bool(self.edits or asked.get("context_management"))

    def positions(self) -> list[int]:
        return list(expand(self.spans))

    def sends(self, position: int) -> bool:
        return any(start <= position < end for start, end in self.spans)


class Run(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    """The source's own id."""
    format: str
    title: str | None = None
    """What a person would call it, where the source says."""
    blocks: tuple[Block, ...] = ()
    calls: tuple[Call, ...] = ()
    outcome: Outcome | None = None
    score: float | None = None
    failed_checks: tuple[str, ...] = ()
    """What the grader found wrong, a sentence each, where the log says."""
    tags: dict[str, str] = {}
    origin: str = ""
    """The file that it came from."""
    grows: bool = False
    """Its id is a real trace, session or run id, so other pieces with that id join it."""
    inferred: bool = False
    """No id says which calls belong to it: they were grouped by how they continue one another."""
    absorbs: tuple[str, ...] = ()
    """Ids under which pieces of it may have been stored before their session was known."""
    repeats: tuple[str, ...] = ()
    """Call ids that an earlier piece may hold, and that turned out to be further records of its calls."""
    retrieval_tools: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"Run(id={self.id!r}, name={self.name!r}, format={self.format!r}, calls={len(self.calls)})"

    def call(self, number: int) -> Call:
        """Return a call by its number, from 1, as users see it."""
        return self.calls[number - 1]

    def input(self, call: Call) -> list[Block]:
        """Return the blocks exactly as this call sent them."""
        if not call.variants:
            return list(chain.from_iterable(self.blocks[start:end] for start, end in call.spans))
        variants = dict(call.variants)
        return [variants.get(position) or self.blocks[position] for position in expand(call.spans)]

    def output(self, call: Call) -> list[Block]:
        return list(self.blocks[slice(*call.reply)])


def expand(spans: Iterable[Span]) -> Iterator[int]:
    return chain.from_iterable(starmap(range, spans))


def compress(positions: Iterable[int]) -> list[Span]:
    spans: list[Span] = []
    start = end = -1
    for position in positions:
        if position != end:
            if start >= 0:
                spans.append((start, end))
            start = position
        end = position + 1
    return [*spans, (start, end)] if start >= 0 else spans
