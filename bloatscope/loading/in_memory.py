"""Reads runs from paths or from Python objects, and joins their pieces as a load does, with no store."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from bloatscope.loading.identity.links import list_links
from bloatscope.loading.identity.pieces import Piece
from bloatscope.loading.identity.resolving import resolve_pieces
from bloatscope.paths import expand_path
from ingest.errors import Refusal
from ingest.files import TraceFile
from ingest.jsonio import Json, dumps
from ingest.model import Call, Fidelity, Kind, Run
from ingest.options import Options
from ingest.reading import list_files_under, read_runs

Source = str | os.PathLike[str] | Run | Mapping[str, Any] | Iterable[Any]
"""A path or several, a list of messages, a request, records of any format, or runs."""
_NAME = "input"
_REQUEST_KEYS = ("messages", "input", "contents")
_RECORD_KEYS = frozenset(("id", "outcome", "reward", "output", "response", "usage", "choices"))


def read_source(source: Source, options: Options) -> list[Run]:
    """Raises a `Refusal` that lists whatever could not be read."""
    items = _list_items(source)
    if all(isinstance(item, Run) for item in items) and items:
        return [options.apply(run) for run in items]
    paths, is_conversation = list_files(items), False
    if paths:
        files = list(list_files_under(paths))
    else:
        records = _to_json(items)
        is_conversation = any(isinstance(record, dict) and "role" in record for record in records)
        files = [(open_json([{"messages": records}] if is_conversation else map(_wrap_request, records)), True)]
    sealed = options.seal()
    runs = [run for file, named in files for run in read_runs(file, options, named=named)]
    if refused := [str(problem) for file, _ in files for problem in file.problems if problem.refused]:
        raise Refusal("\n".join(refused))
    if not runs:
        raise Refusal("The source holds no run in any format that Bloatscope reads.")
    if is_conversation:
        return [_add_next_call(run, options) for run in runs]
    pieces = [Piece(run, sealed, source=run.origin) for run in runs]
    return [run.piece.run for run in resolve_pieces([], pieces, list(map(list_links, pieces)), sealed).runs]


def list_files(source: Source) -> list[Path]:
    """Lists the paths that a source names, or none if it holds the data itself."""
    items = [] if isinstance(source, Iterator) else _list_items(source)
    return [expand_path(item) for item in items] if all(isinstance(item, str | os.PathLike) for item in items) else []


def open_json(source: Source) -> TraceFile:
    """Opens the file that a source names, or else its items as JSON Lines, so that problems name the item."""
    if isinstance(source, str | os.PathLike):
        return TraceFile.at(expand_path(Path(source)))
    return TraceFile.of(_NAME, "".join(f"{dumps(item)}\n" for item in _to_json(_list_items(source))).encode())


def _list_items(source: Source) -> list[Any]:
    # A pydantic model can be iterated, but is one item.
    single = isinstance(source, str | Mapping) or hasattr(source, "model_dump") or not isinstance(source, Iterable)
    return [source] if single else list(source)  # type: ignore[arg-type]


def _to_json(items: list[Any]) -> list[Json]:
    def dump(value: Any) -> Json:
        if hasattr(value, "model_dump"):
            return value.model_dump(mode="json", exclude_none=True)
        if isinstance(value, Mapping):
            return dict(value)
        raise Refusal(f"The source holds a {type(value).__name__}, which is neither JSON nor an SDK's object.")

    return list(msgspec.to_builtins(items, enc_hook=dump))


def _wrap_request(record: Json) -> Json:
    """A body that does not end in a reply is a request, which a request log can hold without its response."""
    if not isinstance(record, dict) or not _RECORD_KEYS.isdisjoint(record):
        return record
    match next((record[key] for key in _REQUEST_KEYS if key in record), None):
        case None | [*_, {"role": "assistant" | "model"}]:
            return record
    return {"request": record} if "model" in record or "input" not in record else record


def _add_next_call(run: Run, options: Options) -> Run:
    """Messages after the last reply are the input of a call that is about to be made."""
    size = len(run.blocks)
    if run.calls and run.calls[-1].reply[1] == size:
        return run
    offers_tools = any(block.kind is Kind.TOOL_SCHEMA for block in run.blocks)
    last = run.calls[-1] if run.calls else Call(fidelity=Fidelity.REBUILT, tools_known=offers_tools)
    call = replace(last, id=str(len(run.calls) + 1), spans=((0, size),), reply=(size, size))
    return options.apply(replace(run, calls=(*run.calls, call)))
