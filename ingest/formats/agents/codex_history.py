"""Replays a Codex rollout: what its history held at each model call, and what that call wrote."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from msgspec.structs import replace

from ingest import fields
from ingest.builder import RunBuilder
from ingest.dialects import base, openai_responses
from ingest.dialects.base import Blocks
from ingest.dialects.usage import read_usage
from ingest.formats.agents.harness import mark_as_instructions
from ingest.jsonio import Json, JsonObject, as_text, digest, dumps
from ingest.model import Block, Call, Kind, Role, Usage, revise

_INSTRUCTIONS = {
    "# AGENTS.md instructions": "AGENTS.md",
    "<user_instructions>": "AGENTS.md",
    "<environment_context>": "environment",
    "<skill>": "skill",
    "<turn_aborted>": "reminder",
}
_SECTION = re.compile(r"<([a-z_ ]{1,40})>")
_NOT_SENT = ("ghost_snapshot", "other")
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d+)", re.MULTILINE)
_EXIT_FIELD = re.compile(r'"metadata": ?\{"exit_code": ?(-?\d+)')
_HEADER_LENGTH = 1000
_BYTES_PER_TOKEN = 4
_LEEWAY = 1.2


class CodexHistory:
    """Usage comes after a call's output, and in some versions after its tools' results too."""

    def __init__(self, call: Call, preamble: Blocks, *, metered: bool) -> None:
        """Unless `metered`, each run of output counts as a call, since the first versions logged no usage."""
        self.builder = RunBuilder()
        self.call = call
        """What the next call will have in common with the last."""
        self.own = True
        """False while the lines are a copy of another thread's, whose calls are counted there."""
        self.truncation: JsonObject = {}
        self.calls = 0
        self._preamble = preamble
        self._metered = metered
        self._items: list[Blocks] = []
        self._output: list[Block] = []
        self._after: list[Blocks] = []
        self._totals: Json = None
        self._recorded: Usage | None = None
        self._asked_at: float | None = None
        self._answered_at: float | None = None
        self.builder.extend(call.thread, preamble)

    def take_item(self, item: JsonObject, time: float | None) -> None:
        if item.get("type") in _NOT_SENT:
            return
        blocks = read_item(_truncate_output(item, self.truncation))
        if _is_from_model(item):
            if self._after:
                # The call before this one never reported its usage.
                self.settle()
            self._output += blocks
            self._answered_at = time
        elif self._output:
            self._after.append(blocks)
        else:
            self._append(blocks)
            self._asked_at = time

    def take_token_count(self, info: JsonObject, time: float | None) -> None:
        """Take a count event, unless it only repeats the totals of the last."""
        self.take_window(info)
        totals, self._totals = self._totals, info.get("total_token_usage")
        if self._totals is None or self._totals != totals:
            self.take_usage(info.get("last_token_usage") or {}, time)

    def take_usage(self, reported: JsonObject, time: float | None, response_id: Json = None) -> None:
        """Record a call for this usage, once, although newer versions write it twice."""
        usage = read_usage(reported, cache_apart=False)
        if usage.input and (self._output or usage != self._recorded):
            self._record(usage, time, as_text(response_id) or None)

    def take_window(self, source: JsonObject) -> None:
        self.call = replace(self.call, window=fields.count(source.get("model_context_window")) or self.call.window)

    def compact(self, payload: JsonObject) -> None:
        self.settle()
        if (items := payload.get("replacement_history")) is not None:
            self._replace([read_item(item) for item in base.require_list(items, "replacement_history")])
        else:
            # Older versions keep the opening instructions and what the user said, then add the summary.
            kept = [blocks for blocks in self._items if blocks[0].role in (Role.SYSTEM, Role.USER)]
            self._replace([*kept, read_item({"role": "user", "content": as_text(payload.get("message"))})])

    def roll_back(self, turns: int) -> None:
        self.settle()
        starts = [index for index, blocks in enumerate(self._items) if is_typed(blocks)]
        if turns and starts:
            self._replace(self._items[: starts[-min(turns, len(starts))]])

    def settle(self) -> None:
        """Move output that no usage followed, as in an interrupted turn, into the history."""
        if self._output and self.own and not self._metered:
            self._record(Usage(), self._answered_at)
        for blocks in filter(None, (tuple(self._output), *self._after)):
            self._append(blocks)
        self._output, self._after = [], []

    def _record(self, usage: Usage, time: float | None, response_id: str | None = None) -> None:
        self._recorded = usage
        if self.own:
            self.calls += 1
            start, end = self._asked_at or time, self._answered_at
            call = replace(
                self.call,
                id=digest(self.call.id, str(time or self.calls), dumps(self._totals), _describe(usage))[:16],
                response_id=response_id,
                usage=usage,
                started_at=start,
                seconds=end - start if start and end and end >= start else None,
            )
            self.builder.call(call, self._output)
            self._items += [tuple(self._output)] if self._output else []
            self._output = []
        self.settle()
        self._asked_at = time

    def _append(self, blocks: Blocks) -> None:
        self._items.append(blocks)
        self.builder.extend(self.call.thread, blocks)

    def _replace(self, items: Sequence[Blocks]) -> None:
        self._items = list(items)
        self.builder.reset(self.call.thread, [*self._preamble, *(block for blocks in items for block in blocks)])


def _describe(usage: Usage) -> str:
    """Spell the usage for a call's id. Stored ids depend on this exact text."""
    counts = f"input={usage.input}, cached={usage.cached}, cache_write={usage.cache_write}, output={usage.output}"
    return f"Usage({counts}, long_cache_write=None)"


def read_item(item: JsonObject) -> Blocks:
    return tuple(map(_label, openai_responses.read_message(item)))


def is_typed(blocks: Blocks) -> bool:
    return any(block.role is Role.USER and block.kind is Kind.TEXT for block in blocks)


def _truncate_output(item: JsonObject, policy: JsonObject) -> JsonObject:
    """Keep only the two ends of an output that passes the turn's limit, as Codex does before sending it."""
    output, limit = item.get("output"), fields.count(policy.get("limit"))
    if not (limit and isinstance(output, str)):
        return item
    unit, size = ("tokens", _BYTES_PER_TOKEN) if policy.get("mode") == "tokens" else ("chars", 1)
    whole, half = as_text(output).encode(), math.ceil(limit * _LEEWAY) * size // 2
    if len(whole) <= 2 * half:
        return item
    start, end = (part.decode(errors="ignore") for part in (whole[:half], whole[-half:]))
    return item | {"output": f"{start}…{math.ceil((len(whole) - 2 * half) / size)} {unit} truncated…{end}"}


def _label(block: Block) -> Block:
    if block.kind is Kind.TOOL_RESULT:
        header = block.text[:_HEADER_LENGTH].partition("Output:")[0]
        exited = _EXIT_CODE.search(header) or _EXIT_FIELD.search(block.text[-_HEADER_LENGTH:])
        return revise(block, error=True) if exited and int(exited[1]) else block
    if block.role is Role.USER:
        name = next((name for opening, name in _INSTRUCTIONS.items() if block.text.startswith(opening)), None)
        return mark_as_instructions(block, name) if name else block
    section = _SECTION.match(block.text) if block.role is Role.SYSTEM else None
    return mark_as_instructions(block, section[1].replace("_", " ")) if section else block


def _is_from_model(item: JsonObject) -> bool:
    kind = str(item.get("type"))
    return item.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call")
