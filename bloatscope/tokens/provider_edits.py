"""Finds the blocks of a request that the provider cleared or compacted before the model read it."""

from __future__ import annotations

from collections.abc import Iterator

from ingest.dialects.base import COMPACTION
from ingest.model import Block, Call, EditKind, Kind, Role, Run
from ingest.pairing import pair_tools

_TOOL_LISTS = ("exclude_tools", "clear_tool_inputs")
_SUMMARY_KINDS = (Kind.TEXT, Kind.OTHER)


def find_removed(run: Run, call: Call, *, compacted_first: bool) -> Iterator[int]:
    """Yield their positions. `compacted_first` says that this call's own compaction came before its reply began."""
    positions = call.positions()
    blocks = [run.blocks[position] for position in positions]
    start = len(blocks) if compacted_first else _find_summary(blocks, call)
    removed = [index for index in range(start) if blocks[index].role is not Role.SYSTEM]
    for edit in call.edits:
        if edit.kind is EditKind.TOOL_RESULTS:
            removed += _find_cleared_results(blocks, call, start, edit.count or 0)
        elif edit.kind is EditKind.THINKING:
            removed += [index for turn in _group_thinking(blocks, start)[: edit.count or 0] for index in turn]
    return (positions[index] for index in removed)


def _find_summary(blocks: list[Block], call: Call) -> int:
    """Return the index of the last summary that replaces all before it, or 0."""
    # A client that calls OpenAI's compaction endpoint itself puts the turns that it keeps before the summary.
    summaries = (at for at, block in enumerate(blocks) if block.name == COMPACTION and block.kind in _SUMMARY_KINDS)
    return max((at for at in summaries if blocks[at].kind is Kind.TEXT or call.may_be_edited), default=0)


def _find_cleared_results(blocks: list[Block], call: Call, start: int, count: int) -> list[int]:
    """Find the oldest `count` results, but for those of the tools that the request excludes."""
    match call.params.get("context_management"):
        case {"edits": list(edits)}:
            rule = next((edit for edit in edits if "clear_tool_uses" in str(edit) and isinstance(edit, dict)), {})
        case _:
            rule = {}
    excluded, inputs = (names if isinstance(names := rule.get(key), list) else [] for key in _TOOL_LISTS)
    uses = [
        (tool_call, result)
        for result, tool_call in sorted(pair_tools(blocks).items())
        if result >= start and blocks[result].kind is Kind.TOOL_RESULT and blocks[tool_call].name not in excluded
    ][:count]
    tool_calls = [at for at, _ in uses if rule.get("clear_tool_inputs") is True or blocks[at].name in inputs]
    return [result for _, result in uses] + tool_calls


def _group_thinking(blocks: list[Block], start: int) -> list[list[int]]:
    """Group the reasoning by turn. A turn lasts from one message of the user's to the next."""
    turns: list[list[int]] = [[]]
    for index in range(start, len(blocks)):
        if blocks[index].kind is Kind.REASONING:
            turns[-1].append(index)
        elif blocks[index].role is Role.USER and turns[-1]:
            turns.append([])
    return turns
