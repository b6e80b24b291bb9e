"""Reads a table of outcomes and tags, as CSV or JSON Lines, into rows that name the runs they are for."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec import Struct

from ingest import fields
from ingest.errors import Refusal
from ingest.files import UNREADABLE, TraceFile, describe
from ingest.jsonio import JsonObject, as_text, printable
from ingest.model import Outcome

# Each in order of preference, as `_plain` writes them.
NAME_COLUMNS = (
    *("runid", "run", "runname", "name", "id", "sessionid", "session", "traceid", "trace", "conversationid"),
    *("threadid", "instanceid", "sampleid", "exampleid", "taskid", "task"),
)
FILE_COLUMNS = ("file", "filename", "path", "filepath", "origin")
_OUTCOME_COLUMNS = ("outcome", "success", "succeeded", "passed", "pass", "resolved", "correct", "iscorrect")
_VAGUE_OUTCOME_COLUMNS = ("verdict", "result", "status", "label")
_SCORE_COLUMNS = ("reward", "score")
_NOTHING = {"", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null", "unknown"}
_SEPARATORS = ",;\t|"
_LONGEST_PREAMBLE = 50
_NO_HEADER = "no column says which run a row is for; head one `run` (its name or id) or `file`"


class LabelRow(Struct, frozen=True):
    line: int
    keys: dict[str, str]
    """The cells that may name a run or a file, by their column's heading."""
    outcome: Outcome | None
    score: float | None
    tags: dict[str, str]


def read_labels(file: TraceFile) -> list[LabelRow]:
    """A bad row ends up in `file.problems`; a file that is no table of labels is refused."""
    try:
        with file.open_text() as stream:
            is_json = re.match(r"\s*(\{|\[\s*[{\]])", stream.read(1000))
        table = [(r.line, _flat(r.value)) for r in file.records()] if is_json else list(_csv_rows(file))
    except (*UNREADABLE, UnicodeError, csv.Error) as error:
        raise Refusal(f"{file.name}: {describe(OSError(error) if isinstance(error, csv.Error) else error)}") from None
    if not table:
        raise Refusal(str(file.problems[0]) if file.problems else f"{file.name}: holds no labels")
    headings = {plain(heading): heading for _, cells in reversed(table) for heading in cells}
    if not headings.keys() & {*NAME_COLUMNS, *FILE_COLUMNS}:
        raise Refusal(f"{file.name}: {_NO_HEADER}")
    vague = [name for name in _VAGUE_OUTCOME_COLUMNS if name in headings and _are_outcomes(table, headings[name])]
    outcome = next((headings[name] for name in (*_OUTCOME_COLUMNS, *vague) if name in headings), "")
    score = next((headings[name] for name in _SCORE_COLUMNS if name in headings), "")
    # As in our own formats, a reward decides the outcome. A score does so only where it is 0 or 1 throughout.
    scores = (cells[score] for _, cells in table if _said(cells.get(score)))
    decides = not outcome and (plain(score) == "reward" or all(re.fullmatch(r"[01]([.,]0*)?", s) for s in scores))
    rows = []
    for line, cells in table:
        with file.reading(line):
            rows.append(_row(line, cells, outcome, score, score_decides=decides))
    return rows


def plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).lower()


def _row(line: int, cells: dict[str, str], outcome_column: str, score_column: str, *, score_decides: bool) -> LabelRow:
    rest = {plain_tag(heading): cell for heading, cell in cells.items() if cell}
    word, figure = rest.pop(plain_tag(outcome_column), None), rest.pop(plain_tag(score_column), None)
    score = _number(figure) if figure and _said(figure) else None
    outcome = fields.outcome(score) if score_decides else None
    if word and _said(word) and (outcome := _outcome(word)) is None:
        raise Refusal(f"{word[:40]!r} under `{outcome_column}` is no outcome; write success or failure")
    keys = {heading: cell for heading, cell in rest.items() if plain(heading) in (*NAME_COLUMNS, *FILE_COLUMNS)}
    if not keys:
        raise Refusal("the row names no run and no file")
    return LabelRow(line, keys, outcome, score, {tag: cell for tag, cell in rest.items() if tag not in keys})


def plain_tag(heading: str) -> str:
    """`Prompt Version` and `prompt_version` are one tag."""
    return re.sub(r"\s+", "_", heading.strip()).lower()


def _outcome(word: str) -> Outcome | None:
    """A number above 1 is a grade on some other scale."""
    word = {"y": "yes", "n": "no"}.get(word.lower(), word.replace(",", "."))
    return fields.outcome(word) if (fields.number(word) or 0) <= 1 else None


def _are_outcomes(table: Iterable[tuple[int, dict[str, str]]], heading: str) -> bool:
    words = {cells[heading] for _, cells in table if _said(cells.get(heading))}
    return all(_outcome(word) and fields.number(word) in (None, 0, 1) for word in words)


def _said(cell: str | None) -> bool:
    return cell is not None and cell.lower() not in _NOTHING


def _number(cell: str) -> float:
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell):
        raise Refusal(f"the comma in the score {cell!r} could mark decimals or thousands; write it without a comma")
    number = fields.number(cell.removesuffix("%").replace(",", ".").replace("−", "-"))
    if number is None:
        raise Refusal(f"the score {cell[:40]!r} is not a number")
    return number / 100 if cell.endswith("%") else number


def _flat(record: JsonObject) -> dict[str, str]:
    cells: dict[str, str] = {}
    for key, value in record.items():
        nested = isinstance(value, dict) and plain(key) in ("tags", "metadata")
        cells |= fields.tags(value) if nested else {printable(key): as_text(value).strip()}
    return cells


def _csv_rows(file: TraceFile) -> Iterator[tuple[int, dict[str, str]]]:
    with file.open_text() as stream:
        skipped, separator = _header_place(file, islice(stream, _LONGEST_PREAMBLE))
    with file.open_text() as stream:
        reader = csv.reader(islice(stream, skipped, None), delimiter=separator, skipinitialspace=True)
        headings = [heading.strip() for heading in next(reader)]
        for row in reader:
            cells, line = [cell.strip() for cell in row], skipped + reader.line_num
            with file.reading(line):
                "".join([*headings, *cells]).encode()
                if any(cells[len(headings) :]):
                    raise Refusal(f"has more cells than the header; put quotes around a value with {separator!r} in it")
                if any(cells) and cells != headings:
                    yield line, {heading: cell for heading, cell in zip(headings, cells, strict=False) if heading}


def _header_place(file: TraceFile, lines: Iterable[str]) -> tuple[int, str]:
    """How many lines stand above the header, and what separates its cells."""
    if file.head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise Refusal(f"{file.name}: is a workbook; save it as CSV")
    known = {*NAME_COLUMNS, *FILE_COLUMNS}
    for skipped, line in enumerate(lines):
        splits = {mark: next(csv.reader([line], delimiter=mark, skipinitialspace=True)) for mark in _SEPARATORS}
        separator = max(splits, key=lambda mark: len(splits[mark]))
        headings = [plain(cell) for cell in splits[separator] if cell.strip()]
        if len(headings) > 1 and known.intersection(headings):
            return skipped, separator
    raise Refusal(f"{file.name}: {_NO_HEADER}, with an `outcome` or other columns beside it")
