"""Keeps only some fields of each structured tool result."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated

from msgspec import Meta

from bloatscope.analysis.evidence.fields import Path, field_name, fields
from bloatscope.analysis.evidence.references import References
from bloatscope.trims.base import PendingPrompts, Trim, replace_if_shorter
from bloatscope.trims.context import CallContext, Part
from ingest.jsonio import Json, dumps, embedded
from ingest.model import Kind

_IDENTIFYING = re.compile(r"status|id|\w+_id|\w+Id")


class ProjectFields(Trim, frozen=True):
    NAME = "project-fields"
    TITLE = "Keep used fields"
    SUMMARY = "Keeps the fields of each result that the agent used, or those that you list."

    fields: Annotated[
        str, Meta(title="Fields", description="Such as status+items[].price. Empty keeps those that were used.")
    ] = ""
    tool: Annotated[str, Meta(title="Only results of", description="A tool's name. Empty means every tool.")] = ""

    @property
    def hindsight(self) -> bool:
        return not self.fields

    def apply(self, scene: CallContext, pieces: list[Part], desk: PendingPrompts) -> list[Part]:
        return [self._projected(scene, piece) for piece in pieces]

    def _projected(self, scene: CallContext, piece: Part) -> Part:
        position = piece.position
        if piece.block.kind is not Kind.TOOL_RESULT or position is None or position in scene.ledger.failed:
            return piece
        text = self.tool in ("", scene.tool(piece)) and _kept(self.fields, piece.block.text, scene.references, position)
        return replace_if_shorter(scene, piece, text) if text else piece


@lru_cache(maxsize=512)
def _kept(wanted: str, text: str, references: References, position: int) -> str | None:
    """Remembered, since every later call of the run sends the same result."""
    if (value := embedded(text)) is None:
        return None
    if wanted:
        listed = set(re.split(r"[+,|;\s]+", wanted))
        kept = {path for path, _ in fields(text) if _is_listed(path, listed)}
        if not kept:
            return None
    else:
        # A field that was used in one row is kept in all: the agent chose between them by it.
        used = {field_name(field.path) for field in references.fields(position) if field.used}
        kept = {path for path, _ in fields(text) if field_name(path) in used or _identifies(path)}
    return dumps(_pruned(value, (), kept.__contains__))


def _is_listed(path: Path, listed: set[str]) -> bool:
    names = {field_name(path[:end]) for end in range(1, len(path) + 1)}
    return not listed.isdisjoint({*names, *(name.replace("[]", "").lstrip(".") for name in names), *path})


def _identifies(path: Path) -> bool:
    keys = [key for key in path if isinstance(key, str)]
    return len(keys) == 1 and bool(_IDENTIFYING.fullmatch(keys[0]))


def _pruned(value: Json, path: Path, is_kept: Callable[[Path], bool]) -> Json:
    kept = {}
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if is_kept((*path, key)):
            kept[key] = item
        elif isinstance(item, dict | list) and (rest := _pruned(item, (*path, key), is_kept)):
            kept[key] = rest
    return kept if isinstance(value, dict) else list(kept.values())
