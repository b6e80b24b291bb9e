"""Compares what two runs were set up with: the model and its settings, the instructions, and the schemas."""

from __future__ import annotations

import json
from collections.abc import Iterator
from enum import StrEnum

from msgspec import Struct

from bloatscope.text.differences import Stretch, mark_differences, match_sequences
from ingest.jsonio import as_text, parse_embedded
from ingest.model import MAIN_THREAD, Call, Fidelity, Kind, Role, Run

# These differ from one request to the next, or do not reach the model.
_INCIDENTAL = ("user", "metadata", "stream", "stream_options", "previous_response_id", "prompt_cache_key")


class SetupKind(StrEnum):
    SETTING = "setting"
    INSTRUCTIONS = "instructions"
    SCHEMA = "schema"


class SetupChange(Struct, frozen=True):
    kind: SetupKind
    name: str
    a: list[Stretch]
    """Empty if only the other run has it."""
    b: list[Stretch]


class SetupDiff(Struct, frozen=True):
    changes: list[SetupChange]
    unknown: list[str]
    """What could not be compared, in sentences."""


def compare_setups(a: Run, b: Run) -> SetupDiff:
    """Compare the first calls of the main threads, and all the schemas that those threads offered."""
    if not (a.calls and b.calls):
        return SetupDiff([], ["A run without model calls has no setup."])
    changes, unknown = list(_compare_settings(a, b)), []
    for what, read, compare in (
        ("instructions", _read_lines, _compare_lines),
        ("schemas", _read_schemas, _compare_schemas),
    ):
        one, other = read(a), read(b)
        if one is not None and other is not None:
            changes += compare(one, other)
        else:
            whose = "Neither log records" if one is other else f"The log of {'A' if one is None else 'B'} lacks"
            unknown.append(f"{whose} the {what}.")
    return SetupDiff(changes, unknown)


def _list_main_calls(run: Run) -> list[Call]:
    main = [call for call in run.calls if call.thread == MAIN_THREAD]
    return main or [call for call in run.calls if call.thread == run.calls[0].thread]


def _compare_settings(a: Run, b: Run) -> Iterator[SetupChange]:
    calls = [_list_main_calls(run)[0] for run in (a, b)]
    # Where a log does not hold the request itself, a setting that it lacks may still have been sent.
    lack_is_known = a.format == b.format or all(call.fidelity is Fidelity.EXACT for call in calls)
    one, other = ({"model": None} | call.params | {"model": call.model} for call in calls)
    for name in one | other:
        values = [as_text(side.get(name)) for side in (one, other)]
        if name not in _INCIDENTAL and values[0] != values[1] and (all(values) or (lack_is_known and name != "model")):
            yield SetupChange(SetupKind.SETTING, name, *([(value, True)] if value else [] for value in values))


def _read_lines(run: Run) -> dict[str, str] | None:
    """Return the lines of the instructions that are not blank, by their numbers."""
    call = _list_main_calls(run)[0]
    texts = [block.text for block in run.input(call) if block.role is Role.SYSTEM and block.kind is Kind.TEXT]
    lines = {f"{number:,}": line for number, line in enumerate("\n".join(texts).splitlines(), 1) if line.strip()}
    return lines if lines or (call.spans and not call.gap) else None


def _compare_lines(a: dict[str, str], b: dict[str, str]) -> Iterator[SetupChange]:
    numbers, lines = (list(a), list(b)), (list(a.values()), list(b.values()))
    x = y = 0
    matches = match_sequences(*([" ".join(line.split()) for line in side] for side in lines))
    for to_x, to_y, size in [*matches, (len(a), len(b), 0)]:
        if (x, y) != (to_x, to_y):
            marked = mark_differences("\n".join(lines[0][x:to_x]), "\n".join(lines[1][y:to_y]))
            place = f"{numbers[0][x]} of A" if x < to_x else f"{numbers[1][y]} of B"
            yield SetupChange(SetupKind.INSTRUCTIONS, f"Instructions, line {place}", *marked)
        x, y = to_x + size, to_y + size


def _read_schemas(run: Run) -> dict[str, str] | None:
    calls, schemas = _list_main_calls(run), {}
    for at, block in enumerate(run.blocks):
        if block.kind in (Kind.TOOL_SCHEMA, Kind.OUTPUT_SCHEMA) and any(call.sends(at) for call in calls):
            schema = parse_embedded(block.text) or block.text
            schemas[block.name or "output schema"] = json.dumps(schema, ensure_ascii=False, sort_keys=True)
    return schemas if schemas or calls[0].tools_known else None


def _compare_schemas(a: dict[str, str], b: dict[str, str]) -> Iterator[SetupChange]:
    for name in a | b:
        if a.get(name) != b.get(name):
            yield SetupChange(SetupKind.SCHEMA, name, *mark_differences(a.get(name, ""), b.get(name, "")))
