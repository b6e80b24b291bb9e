"""What the user knows about a log that the log itself leaves out."""

from __future__ import annotations

from msgspec import Struct, json
from msgspec.structs import replace

from ingest.builder import RunBuilder
from ingest.dialects.base import Blocks
from ingest.dialects.tools import read_any_tools
from ingest.errors import Refusal
from ingest.files import UNREADABLE, TraceFile, describe
from ingest.model import MAIN_THREAD, NO_TOOLS, Call, Fidelity, Kind, Run
from ingest.redaction import Redactor
from ingest.sealing import SealedText, build_redactor, seal_patterns


class Options(Struct, frozen=True, omit_defaults=True):
    """They stay with the runs that they were given for, until later ones replace them."""

    tools: Blocks = ()
    """Schemas for the calls whose tools the log does not record."""
    model: str | None = None
    """The model of the calls that name none."""
    tags: dict[str, str] = {}
    """An empty value removes the tag."""
    retrieval_tools: tuple[str, ...] = ()
    redact: bool = False
    """Mask API keys."""
    redact_patterns: tuple[str, ...] = ()
    """Regular expressions for what else to mask. Giving one masks API keys too."""
    sealed: tuple[SealedText, ...] = ()
    """The patterns that were themselves the secret, in a form that can be stored."""

    def __post_init__(self) -> None:
        if self.redact_patterns:
            Redactor(self.redact_patterns)

    def __or__(self, later: Options) -> Options:
        """Later tools, models and tag values replace these. Masks only ever add up."""
        return Options(
            later.tools or self.tools,
            later.model or self.model,
            dict(sorted((self.tags | later.tags).items())),
            later.retrieval_tools or self.retrieval_tools,
            self.redact or later.redact,
            tuple(sorted({*self.redact_patterns, *later.redact_patterns})),
            tuple(sorted({*self.sealed, *later.sealed})),
        )

    @property
    def masks(self) -> Options | None:
        """Only the options that mask, if there are any."""
        masking = self.redact or self.redact_patterns or self.sealed
        return Options(redact=True, redact_patterns=self.redact_patterns, sealed=self.sealed) if masking else None

    def seal(self) -> Options:
        """Returns options with the same effect that hold no secret, and so may be stored."""
        if not self.masks:
            return self
        patterns, sealed = seal_patterns(self.redact_patterns)
        sealing = Options(redact=True, redact_patterns=patterns, sealed=sealed)
        hidden = Run(id="", name="", format="", blocks=self.tools, tags=self.tags)
        hidden = self.build_redactor(hidden).run(hidden)
        return replace(self, tools=hidden.blocks, tags=hidden.tags, redact_patterns=()) | sealing

    def build_redactor(self, value: object) -> Redactor:
        """Builds what masks this run or document. Sealed texts must first be found in it."""
        return build_redactor(self.redact_patterns, self.sealed, lambda: json.encode(value, enc_hook=str).decode())

    def apply(self, run: Run) -> Run:
        """Fills in what the log leaves out, in place of what earlier options filled in, and masks the result."""
        calls = tuple(_supply_model(call, self.model) for call in run.calls) if self.model else run.calls
        tags = {key: value for key, value in (run.tags | self.tags).items() if self.tags.get(key) != ""}
        retrieval_tools = tuple(sorted({*run.retrieval_tools, *self.retrieval_tools}))
        run = replace(run, calls=calls, tags=tags, retrieval_tools=retrieval_tools)
        if self.tools and (any(map(lacks_tools, calls)) or list_supplied_tools(run) not in ((), self.tools)):
            run = _supply_tools(_withdraw_tools(run), self.tools)
        return self.build_redactor(run).run(run) if self.masks else run


def read_tools_file(file: TraceFile) -> Blocks:
    tools: Blocks = ()
    try:
        records = list(file.records())
    except UNREADABLE as error:
        raise Refusal(f"{file.name}: {describe(error)}") from None
    for record in records:
        with file.reading(record.line):
            found = read_any_tools(record.value)
            if not all(block.text.startswith('{"name"') for block in found if "type" not in record.value):
                raise Refusal("expected a tool schema with a `name`")
            tools += found
    if file.problems or not any(block.kind is Kind.TOOL_SCHEMA for block in tools):
        raise Refusal(str(file.problems[0]) if file.problems else f"{file.name}: holds no tool schemas")
    return tools


def lacks_tools(call: Call) -> bool:
    return not call.tools_known and call.thread == MAIN_THREAD and call.fidelity is not Fidelity.USAGE_ONLY


def list_supplied_tools(run: Run) -> Blocks:
    call = next((call for call in run.calls if "tools" in call.supplied), None)
    return tuple(block for block in run.input(call) if block.kind is Kind.TOOL_SCHEMA) if call else ()


def mark_supplied(call: Call, what: str) -> Call:
    return replace(call, supplied=tuple(sorted({*call.supplied, what})))


def _supply_model(call: Call, model: str) -> Call:
    return call if call.model and "model" not in call.supplied else replace(mark_supplied(call, "model"), model=model)


def _withdraw_tools(run: Run) -> Run:
    if not list_supplied_tools(run):
        return run
    builder = RunBuilder()
    for call in run.calls:
        supplied = "tools" in call.supplied
        blocks = [block for block in run.input(call) if not (supplied and block.kind is Kind.TOOL_SCHEMA)]
        builder.request(replace(call, tools_known=call.tools_known and not supplied), blocks, run.output(call))
    return builder.build(run)


def _supply_tools(run: Run, tools: Blocks) -> Run:
    shift = len(tools)

    def move(call: Call) -> Call:
        spans = [(start + shift, end + shift) for start, end in call.spans]
        if lacks_tools(call):
            spans[:1] = [(0, spans[0][1])] if spans and spans[0][0] == shift else [(0, shift), *spans[:1]]
            gap = None if call.gap and call.gap.startswith(NO_TOOLS) else call.gap
            call = replace(mark_supplied(call, "tools"), tools_known=True, gap=gap)
        return replace(
            call,
            spans=tuple(spans),
            reply=(call.reply[0] + shift, call.reply[1] + shift),
            variants=tuple((position + shift, block) for position, block in call.variants),
        )

    return replace(run, blocks=tools + run.blocks, calls=tuple(map(move, run.calls)))
