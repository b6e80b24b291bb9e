"""Measures a block or a request as named quantities. An estimate is their sum, each times a family's constant."""

from __future__ import annotations

import json
import string
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from bloatscope.tokens import typescript
from bloatscope.tokens.families import Family, SchemaStyle, look_up_preamble
from bloatscope.tokens.text import count_text
from ingest.dialects.base import read_function
from ingest.dialects.tools import is_deferred
from ingest.jsonio import Json, JsonObject, as_text, dumps, parse_embedded
from ingest.model import Block, Call, Kind, Role, Seam

Quantities = Counter[str]
INSTRUCTIONS = "instructions"

_CLASSES = {string.ascii_lowercase: "a", string.ascii_uppercase: "A", string.digits: "0", string.punctuation: "."}
_TO_CLASS = bytes.maketrans("".join(_CLASSES).encode(), "".join(to * len(of) for of, to in _CLASSES.items()).encode())
# Where a private tokenizer parts ways with its stand-in, as runs of character classes.
_SHAPES = {
    "digit": b"0",
    "digit pair": b"00",
    "symbol": b".",
    "symbol pair": b"..",
    "symbol before word": b".a",
    "symbol before line end": b".\n",
    "line end": b"\n",
    "indent": b"\n  ",
    "capital pair": b"AA",
    "capitalised word": b"Aa",
    "long word": b"aaaaaaaa",
}
SHAPES = tuple(_SHAPES)


class Place(IntEnum):
    """Where a tool call stands among those that the model made at once."""

    ALONE = auto()
    FIRST = auto()
    LATER = auto()


def find_place(blocks: Sequence[Block], index: int) -> Place:
    if blocks[index].kind is not Kind.TOOL_CALL:
        return Place.ALONE
    if index and blocks[index - 1].kind is Kind.TOOL_CALL:
        return Place.LATER
    return Place.FIRST if index + 1 < len(blocks) and blocks[index + 1].kind is Kind.TOOL_CALL else Place.ALONE


def classify_block(block: Block) -> str:
    """Return the mark of a block, which is all that a request's framing depends on."""
    return INSTRUCTIONS if block.kind is Kind.TEXT and block.role is Role.SYSTEM else block.kind


def measure_block(block: Block, family: Family, place: Place) -> Quantities:
    match block.kind:
        case Kind.TOOL_SCHEMA:
            return _measure_tool(block, family)
        case Kind.OUTPUT_SCHEMA:
            return _measure_output_schema(block, family)
        case Kind.TOOL_CALL:
            return _measure_call(block, family, place)
        case Kind.TOOL_RESULT:
            return _measure_result(block, family)
    terms = _measure_text(block.text, family)
    if block.seam is Seam.MESSAGE:
        terms["system message" if block.role is Role.SYSTEM else "message"] = 1
    elif block.seam is Seam.PART and block.text:
        terms["part"] = 1
    return terms


class Setup(NamedTuple):
    """All of a request that its framing depends on."""

    model: str | None
    marks: frozenset[str]
    thinking: str | None
    forced: bool
    chosen: str


def read_setup(call: Call, marks: Mapping[str, int]) -> Setup:
    """Read what a request's framing depends on. `marks` counts its blocks by their mark."""
    thinking: str | None
    match call.params.get("additionalModelRequestFields") or call.params:
        case {"thinking": {"type": "enabled"}}:
            thinking = "thinking"
        case {"thinking": {"type": "adaptive"}}:
            thinking = "adaptive thinking"
        case _:
            thinking = None
    return Setup(call.model, frozenset(filter(marks.get, marks)), thinking, *_read_tool_choice(call.params))


def measure_request(setup: Setup, family: Family) -> tuple[Quantities, Quantities]:
    """Measure what a request adds to its blocks: for itself, and for having schemas."""
    own, schemas = Quantities(), Quantities()
    if not setup.marks:
        return own, schemas
    own["request"] = 1
    if setup.thinking:
        own[setup.thinking] = 1
    if Kind.TOOL_SCHEMA in setup.marks:
        schemas.update({"tools": 1, "forced tool": setup.forced, "named tool": bool(setup.chosen)})
        schemas["chosen name"] = count_text(setup.chosen, family.vocabulary)
        schemas["preamble"] = look_up_preamble(setup.model, forced=setup.forced)
    if setup.marks & {Kind.TOOL_SCHEMA, Kind.OUTPUT_SCHEMA}:
        # Schemas are written into the system message, so without instructions they need one of their own.
        schemas["schemas without instructions"] = int(INSTRUCTIONS not in setup.marks)
    return own, schemas


def _read_tool_choice(params: JsonObject) -> tuple[bool, str]:
    config = params.get("toolConfig")
    match params.get("tool_choice") or (config.get("toolChoice") if isinstance(config, dict) else None):
        case {"name": name} | {"function": {"name": name}} | {"tool": {"name": name}}:
            return True, as_text(name)
        case "required" | "any" | {"type": "any"} | {"any": _}:
            return True, ""
    return False, ""


def _measure_text(text: str, family: Family) -> Quantities:
    terms = Quantities()
    terms["text"] = count_text(text, family.vocabulary)
    if not family.exact:
        classes = text.encode(errors="replace").translate(_TO_CLASS)
        terms.update({name: classes.count(shape) for name, shape in _SHAPES.items()})
    return terms


def _measure_tool(block: Block, family: Family) -> Quantities:
    if is_deferred(block):
        return Quantities()
    function = read_function(block)
    if function is None:
        terms = _measure_text(block.text, family)
    elif family.style is SchemaStyle.TYPESCRIPT:
        terms = _measure_text(typescript.write_declaration(function), family)
    elif family.style is SchemaStyle.JSON:
        terms = _measure_text(json.dumps(function, ensure_ascii=False, default=str), family)
    else:
        words = f"{as_text(function['name'])} {as_text(function.get('description'))}".strip()
        terms = _measure_declaration(function.get("parameters"), family) + _measure_text(words, family)
    terms["tool"] = 1
    return terms


def _measure_output_schema(block: Block, family: Family) -> Quantities:
    schema = parse_embedded(block.text)
    if family.style is SchemaStyle.TYPESCRIPT:
        part: JsonObject = block.native.part if block.native else {}
        description = part.get("json_schema", part).get("description")
        terms = _measure_text(typescript.write_response_format(block.name, description, schema), family)
        terms["schema name"] = count_text(block.name or "", family.vocabulary)
    elif family.style is SchemaStyle.JSON:
        terms = _measure_text(json.dumps(schema, ensure_ascii=False, default=str), family)
        terms["schema reference"] = block.text.count('"$ref"')
    else:
        # Gemini enforces the schema while decoding. Only older models also read it, and only in the older field.
        older_field = block.native is not None and "json" not in block.native.slot.lower()
        terms = Quantities({"response schema text": _measure_declaration(schema, family)["text"] * older_field})
    terms["output schema"] = 1
    return terms


def _measure_call(block: Block, family: Family, place: Place) -> Quantities:
    arguments = None if family.exact and place is Place.ALONE else parse_embedded(block.text)
    if family.exact or arguments is None:
        # OpenAI wraps parallel calls in one, and writes their arguments anew.
        rewritten = place is not Place.ALONE and arguments is not None and family.name.endswith("chat")
        terms = _measure_text(dumps(arguments) if rewritten else block.text, family)
    elif family.style is SchemaStyle.JSON and isinstance(arguments, dict):
        # Each argument stands in a tag of its own.
        values = (item if isinstance(item, str) else json.dumps(item, default=str) for item in arguments.values())
        terms = _measure_text(" ".join([*arguments, *values]), family)
        terms["argument"] = len(arguments)
    else:
        terms = _measure_leaves(arguments, family)
    # The name is paid for again on the result, where most logs leave it to the call's id.
    name = count_text((block.name or "").replace("_", "_" if family.exact else " _ "), family.vocabulary)
    terms["call"], terms["call name"] = 1, name
    if place is not Place.ALONE and family.style is not SchemaStyle.DECLARATION:
        terms.update({"parallel call": 1, "parallel name": name, "parallel group": place is Place.FIRST})
    if place is not Place.LATER:
        terms["call after text"] = int(block.seam is Seam.PART)
    return terms


def _measure_result(block: Block, family: Family) -> Quantities:
    value = parse_embedded(block.text) if family.style is SchemaStyle.DECLARATION else None
    terms = _measure_text(block.text, family) if value is None else _measure_leaves(value, family)
    terms["result"] = 1
    return terms


def _measure_leaves(value: Json, family: Family) -> Quantities:
    leaves = list(_walk_leaves(value))
    terms = _measure_text(" ".join(map(as_text, leaves)), family)
    terms["argument"] = len(leaves)
    return terms


def _walk_leaves(value: Json) -> Iterator[Json]:
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            yield from item
            pending += item.values()
        elif isinstance(item, list):
            pending += item
        else:
            yield item


def _measure_declaration(parameters: Json, family: Family) -> Quantities:
    """Measure a schema's own words, and how often each keyword frames them."""
    terms, words, pending = Quantities(), list[Json](), [parameters]
    while pending:
        schema = pending.pop()
        for key, value in schema.items() if isinstance(schema, dict) else ():
            if key in ("properties", "$defs") and isinstance(value, dict):
                words += value
                pending += value.values()
                terms.update({"object": bool(value), "property": len(value)})
            elif key in ("items", "anyOf", "any_of", "oneOf", "allOf", "prefixItems"):
                pending += value if isinstance(value, list) else [value]
                terms["keyword"] += 1
            elif key in ("required", "enum") and isinstance(value, list):
                words += value
                terms.update({"keyword": 1, "listed value": len(value)})
            elif key == "description":
                words.append(value)
                terms["description"] += 1
            elif key == "title":
                terms["title"] += 1
            elif key != "additionalProperties":
                terms["keyword"] += 1
    terms.update(_measure_text(" ".join(map(as_text, words)), family))
    return terms
