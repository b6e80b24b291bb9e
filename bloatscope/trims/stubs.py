"""Writes the stubs that stand for old results and long arguments. A stub keeps the ids and paths that it names."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from bloatscope.trims.identifiers import find_identifiers
from bloatscope.trims.memo import remember
from bloatscope.trims.parts import Part
from bloatscope.trims.repair import SIGNATURES
from ingest.jsonio import Json, dumps, parse_embedded
from ingest.model import Kind

_SHORTEST_RESULT, _SHORTEST_ARGUMENT = 250, 400
_RESULT_EDGE, _ARGUMENT_OPENING = 50, 100
_LARGEST_SHARE = 0.7
_IMAGE_LENGTH = 4000
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_LASTING_WORDS = {"skill", "instruction", "rule", "policy", "policie", "plan", "todo", "ask", "human", "clarification"}
_INSTRUCTIONS_FILE = re.compile(r"\b(?:SKILL|AGENTS|CLAUDE|GEMINI)\.md\b")


def measure(part: Part) -> int:
    """Measure a part in characters, which follow its tokens closely enough and need no tokenizer."""
    return len(part.block.text) + _IMAGE_LENGTH * len(part.block.media)


def write_stubs(parts: Sequence[Part], *, arguments: bool) -> dict[int, str]:
    """Write a stub for each part that is worth one, by its index.

    A stub leaves out the names that stand before it. It depends on nothing later, so it is the same on every call.
    """
    stubs: dict[int, str] = {}
    known: set[str] = set()
    lasting: set[int | None] = set()
    for index, part in enumerate(parts):
        block, stub = part.block, None
        names = find_identifiers(block.text)
        if block.kind is Kind.TOOL_CALL and _is_lasting(block.text, block.name or ""):
            lasting.add(part.pair)
        elif block.kind is Kind.TOOL_RESULT and measure(part) >= _SHORTEST_RESULT and part.pair not in lasting:
            stub = _stub_result(block.text, tuple([name for name in names if name not in known]))
        elif (
            block.kind is Kind.TOOL_CALL
            and arguments
            and len(block.text) >= _SHORTEST_ARGUMENT
            and not _is_signed(part)
        ):
            stub = _stub_call(block.text, frozenset(names).difference(known))
        if stub and len(stub) <= _LARGEST_SHARE * measure(part):
            stubs[index] = stub
        known.update(names)
    return stubs


@remember
def _is_lasting(arguments: str, tool: str) -> bool:
    """Tell whether a call holds or fetches what the agent goes by: instructions, its plan or the user's answers."""
    words = {word.lower().removesuffix("s") for word in _NAME_WORD.findall(tool)}
    return not words.isdisjoint(_LASTING_WORDS) or bool(_INSTRUCTIONS_FILE.search(arguments))


def _is_signed(part: Part) -> bool:
    sent = part.block.native and part.block.native.part
    return isinstance(sent, dict) and not sent.keys().isdisjoint(SIGNATURES)


@remember
def _stub_result(text: str, names: tuple[str, ...]) -> str:
    """Keep both ends, since a result opens with what it is and closes with how it went."""
    opening, closing = (" ".join(edge.split()) for edge in (text[:_RESULT_EDGE], text[_RESULT_EDGE:][-_RESULT_EDGE:]))
    return f"{opening} {_describe_cut(names)} {closing}".strip()


@remember
def _stub_call(text: str, new: frozenset[str]) -> str:
    """Cut the long strings only, so that the call keeps its keys and stays valid."""

    def cut(value: Json) -> Json:
        if isinstance(value, dict):
            return {key: cut(item) for key, item in value.items()}
        if isinstance(value, list):
            return [cut(item) for item in value]
        if not isinstance(value, str) or len(value) < _SHORTEST_ARGUMENT:
            return value
        opening = value[:_ARGUMENT_OPENING]
        names = [name for name in find_identifiers(value) if name in new and name not in opening]
        return f"{opening} {_describe_cut(names)}"

    value = parse_embedded(text)
    return dumps(cut(value)) if isinstance(value, dict) else str(cut(text))


def _describe_cut(names: Collection[str]) -> str:
    return f"[… cleared to save space; it named {' '.join(names)} …]" if names else "[… cleared to save space …]"
