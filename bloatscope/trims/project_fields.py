"""Keeps only some fields of each structured tool result."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from bloatscope.text.fields import Path, name_field, read_fields, walk_leaves
from bloatscope.trims.base import Trim, split_names
from bloatscope.trims.history import History
from bloatscope.trims.parts import Part
from ingest.jsonio import Json, dumps, parse_embedded
from ingest.model import Kind
from ingest.pairing import reports_failure

if TYPE_CHECKING:
    from bloatscope.analysis.evidence.references import References
    from bloatscope.trims.context import CallContext

_IDENTIFYING = re.compile(r"status|id|\w+_id|\w+Id")


class ProjectFields(Trim, frozen=True):
    NAME = "project-fields"
    TITLE = "Keep used fields"
    SUMMARY = "Keeps the fields of each result that the agent used, or those that you list."
    WITHOUT_HINDSIGHT = "List the fields to keep, as in project-fields:fields=status+price."

    fields: Annotated[
        str, Meta(title="Fields", description="Such as status+items[].price. Empty keeps those that were used.")
    ] = ""
    tool: Annotated[str, Meta(title="Only results of", description="A tool's name. Empty means every tool.")] = ""

    @property
    def hindsight(self) -> bool:
        return not self.fields

    def apply(self, parts: list[Part], history: History) -> list[Part]:
        return self._project(parts, lambda part: _keep_listed(part.block.text, self.fields))

    def apply_in_hindsight(self, parts: list[Part], recording: CallContext) -> list[Part]:
        return self._project(parts, lambda part: _keep_used(part.block.text, recording.references, part.position))

    def _project(self, parts: list[Part], keep: Callable[[Part], str | None]) -> list[Part]:
        def project(part: Part) -> Part:
            is_result = part.block.kind is Kind.TOOL_RESULT and part.position is not None
            text = is_result and self.tool in ("", part.tool) and keep(part)
            return part.replace_if_shorter(text) if text and not reports_failure(part.block) else part

        return [project(part) for part in parts]


# Both are cached, since every later call of the run sends the same result.
@lru_cache(maxsize=512)
def _keep_listed(text: str, wanted: str) -> str | None:
    listed = set(split_names(wanted))
    kept = {path for path, _ in walk_leaves(read_fields(text).value) if _is_listed(path, listed)}
    return _keep_paths(text, kept) if kept else None


@lru_cache(maxsize=512)
def _keep_used(text: str, references: References, position: int) -> str | None:
    # A field that was used in one row is kept in all: the agent chose between them by it.
    used = {name_field(field.path) for field in references.fields(position) if field.used}
    return _keep_paths(
        text,
        {path for path, _ in walk_leaves(read_fields(text).value) if name_field(path) in used or _identifies(path)},
    )


def _keep_paths(text: str, kept: set[Path]) -> str | None:
    return None if (value := parse_embedded(text)) is None else dumps(_prune(value, (), kept.__contains__))


def _is_listed(path: Path, listed: set[str]) -> bool:
    names = {name_field(path[:end]) for end in range(1, len(path) + 1)}
    return not listed.isdisjoint({*names, *(name.replace("[]", "").lstrip(".") for name in names), *path})


def _identifies(path: Path) -> bool:
    keys = [key for key in path if isinstance(key, str)]
    return len(keys) == 1 and bool(_IDENTIFYING.fullmatch(keys[0]))


def _prune(value: Json, path: Path, is_kept: Callable[[Path], bool]) -> Json:
    kept = {}
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if is_kept((*path, key)):
            kept[key] = item
        elif isinstance(item, dict | list) and (rest := _prune(item, (*path, key), is_kept)):
            kept[key] = rest
    return kept if isinstance(value, dict) else list(kept.values())
