"""What the user knows about a log that the log itself leaves out."""

from __future__ import annotations

from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from ingest.dialects.base import Blocks
from ingest.dialects.tools import read_any_tools
from ingest.errors import Refusal
from ingest.files import UNREADABLE, TraceFile, describe
from ingest.model import MAIN_THREAD, NO_TOOLS, Call, Fidelity, Kind, Run
from ingest.redaction import Redactor

_redactor = lru_cache(maxsize=1)(Redactor)


class Options(Struct, frozen=True):
    tools: Blocks = ()
    """Schemas for the calls whose tools the log does not record."""
    model: str | None = None
    """The model of the calls that name none."""
    tags: dict[str, str] = {}
    retrieval_tools: tuple[str, ...] = ()
    redact: bool = False
    """Mask API keys."""
    redact_patterns: tuple[str, ...] = ()
    """Regular expressions for what else to mask. Giving one masks API keys too."""

    def __post_init__(self) -> None:
        self.redactor()

    def redactor(self) -> Redactor | None:
        return _redactor(self.redact_patterns) if self.redact or self.redact_patterns else None

    def applied_to(self, run: Run) -> Run:
        calls = tuple(call if call.model else replace(call, model=self.model) for call in run.calls)
        retrieval_tools = tuple(sorted({*run.retrieval_tools, *self.retrieval_tools}))
        run = replace(run, calls=calls, tags=run.tags | self.tags, retrieval_tools=retrieval_tools)
        if self.tools and any(map(_lacks_tools, calls)):
            run = _with_tools(run, self.tools)
        return redactor.run(run) if (redactor := self.redactor()) else run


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


def _lacks_tools(call: Call) -> bool:
    return not call.tools_known and call.thread == MAIN_THREAD and call.fidelity is not Fidelity.USAGE_ONLY


def _with_tools(run: Run, tools: Blocks) -> Run:
    shift = len(tools)

    def moved(call: Call) -> Call:
        spans = [(start + shift, end + shift) for start, end in call.spans]
        if _lacks_tools(call):
            spans[:1] = [(0, spans[0][1])] if spans and spans[0][0] == shift else [(0, shift), *spans[:1]]
        return replace(
            call,
            tools_known=call.tools_known or _lacks_tools(call),
            gap=None if _lacks_tools(call) and call.gap and call.gap.startswith(NO_TOOLS) else call.gap,
            spans=tuple(spans),
            reply=(call.reply[0] + shift, call.reply[1] + shift),
            variants=tuple((position + shift, block) for position, block in call.variants),
        )

    return replace(run, blocks=tools + run.blocks, calls=tuple(map(moved, run.calls)))
