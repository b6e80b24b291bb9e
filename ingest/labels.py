"""Reads a table of outcomes and tags, as CSV or JSON Lines, into rows that name the runs they are for."""

from __future__ import annotations

import re

from msgspec import Struct

from ingest import fields
from ingest.errors import Problem, Refusal
from ingest.files import MISSHAPEN, UNREADABLE, TraceFile, describe
from ingest.jsonio import DECODER, JsonObject, as_text, make_printable
from ingest.model import Outcome
from ingest.tables import BrokenTable, find_header, normalise_heading, read_csv

_Table = list[tuple[int, dict[str, str]]]

# Each in order of preference, as `normalise_heading` writes them.
NAME_COLUMNS = (
    *("runid", "run", "runname", "name", "id", "sessionid", "session", "traceid", "trace", "conversationid"),
    *("threadid", "instanceid", "sampleid", "exampleid", "taskid", "task", "title"),
)
FILE_COLUMNS = ("file", "filename", "path", "filepath", "origin")
_KEY_COLUMNS = {*NAME_COLUMNS, *FILE_COLUMNS}
_OUTCOME_COLUMNS = ("outcome", "success", "succeeded", "passed", "pass", "resolved", "correct", "iscorrect")
_VAGUE_OUTCOME_COLUMNS = ("verdict", "result", "status", "label")
_SCORE_COLUMNS = ("reward", "score")
_TAG_COLUMNS = ("tags", "metadata")
_LONGEST_FIRST_ROW = 20_000
_NO_HEADER = "no column says which run a row is for; head one `run` (its name or id) or `file`"


class LabelRow(Struct, frozen=True):
    line: int
    keys: dict[str, str]
    """The cells that may name a run or a file, by their column's heading."""
    outcome: Outcome | None
    score: float | None
    tags: dict[str, str]


def looks_like_labels(file: TraceFile) -> bool:
    """Tell whether a file opens like a table of labels: flat rows that name a run. It may still be a trace."""
    try:
        if _is_json(file):
            with file.open_text() as stream:
                row, _ = DECODER.raw_decode(stream.read(_LONGEST_FIRST_ROW).lstrip("[ \t\r\n"))
            nested = {normalise_heading(key) for key, value in row.items() if isinstance(value, dict | list)}
            headings = set(map(normalise_heading, row)) if nested <= set(_TAG_COLUMNS) else set()
        else:
            header = find_header(file, _KEY_COLUMNS)
            headings = set(header.headings if header else ())
    except (*UNREADABLE, *MISSHAPEN):
        return False
    telling = {*_OUTCOME_COLUMNS, *_VAGUE_OUTCOME_COLUMNS, *_SCORE_COLUMNS, "run", "runid", "runname", "file"}
    return bool(headings & _KEY_COLUMNS and headings & telling)


def read_labels(file: TraceFile) -> list[LabelRow]:
    """Read the rows. A bad one ends up in `file.problems`, and a file that cannot be read to its end is refused."""
    try:
        table = _read_table(file)
    except BrokenTable as error:
        raise Refusal(str(Problem(file.name, str(error), error.line))) from None
    except (*UNREADABLE, UnicodeError) as error:
        raise Refusal(f"{file.name}: {describe(error)}") from None
    if not table:
        raise Refusal(next((str(one) for one in file.problems if one.refused), f"{file.name}: holds no labels"))
    headings = {normalise_heading(heading): heading for _, cells in reversed(table) for heading in cells}
    if not headings.keys() & _KEY_COLUMNS:
        raise Refusal(f"{file.name}: {_NO_HEADER}")
    vague = [name for name in _VAGUE_OUTCOME_COLUMNS if name in headings and _are_outcomes(table, headings[name])]
    outcome = next((headings[name] for name in (*_OUTCOME_COLUMNS, *vague) if name in headings), "")
    score = next((headings[name] for name in _SCORE_COLUMNS if name in headings), "")
    # As in our own formats, a reward decides the outcome. A score does so only where it is 0 or 1 throughout.
    scores = (cells[score] for _, cells in table if fields.is_given(cells.get(score)))
    decides = not outcome and (
        normalise_heading(score) == "reward" or all(re.fullmatch(r"[01]([.,]0*)?", s) for s in scores)
    )
    rows = []
    for line, cells in table:
        with file.reading(line):
            rows.append(_read_row(line, cells, outcome, score, score_decides=decides))
    return rows


def _read_row(
    line: int, cells: dict[str, str], outcome_column: str, score_column: str, *, score_decides: bool
) -> LabelRow:
    rest = {_normalise_tag(heading): cell for heading, cell in cells.items() if cell}
    word, figure = rest.pop(_normalise_tag(outcome_column), None), rest.pop(_normalise_tag(score_column), None)
    score = _read_score(figure) if figure and fields.is_given(figure) else None
    outcome = fields.read_outcome(score) if score_decides else None
    if word and fields.is_given(word) and (outcome := _read_outcome(word)) is None:
        raise Refusal(f"{word[:40]!r} under `{outcome_column}` is no outcome; write success or failure")
    keys = {heading: cell for heading, cell in rest.items() if normalise_heading(heading) in _KEY_COLUMNS}
    if not keys:
        raise Refusal("the row names no run and no file")
    return LabelRow(line, keys, outcome, score, {tag: cell for tag, cell in rest.items() if tag not in keys})


def _normalise_tag(heading: str) -> str:
    """Spell `Prompt Version` and `prompt_version` as one tag."""
    return re.sub(r"\s+", "_", heading.strip()).lower()


def _read_outcome(word: str) -> Outcome | None:
    """Read a word, or a number up to 1. A higher one is a grade on some other scale."""
    word = {"y": "yes", "n": "no"}.get(word.lower(), word.replace(",", "."))
    return fields.read_outcome(word) if (fields.read_number(word) or 0) <= 1 else None


def _are_outcomes(table: _Table, heading: str) -> bool:
    words = {cells[heading] for _, cells in table if fields.is_given(cells.get(heading))}
    return all(_read_outcome(word) and fields.read_number(word) in (None, 0, 1) for word in words)


def _read_score(cell: str) -> float:
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell):
        raise Refusal(f"the comma in the score {cell!r} could mark decimals or thousands; write it without a comma")
    number = fields.read_number(cell.removesuffix("%").replace(",", ".").replace("−", "-"))
    if number is None:
        raise Refusal(f"the score {cell[:40]!r} is not a number")
    return number / 100 if cell.endswith("%") else number


def _flatten(record: JsonObject) -> dict[str, str]:
    cells: dict[str, str] = {}
    for key, value in record.items():
        nested = isinstance(value, dict) and normalise_heading(key) in _TAG_COLUMNS
        cells |= fields.read_tags(value) if nested else {make_printable(key): as_text(value).strip()}
    return cells


def _read_table(file: TraceFile) -> _Table:
    if not file.head.strip():
        return []
    if _is_json(file) or file.sample:
        return [(record.line, _flatten(record.value)) for record in file.records()]
    if file.head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise Refusal(f"{file.name}: is a workbook; save it as CSV")
    if (header := find_header(file, _KEY_COLUMNS)) is None:
        raise Refusal(f"{file.name}: {_NO_HEADER}, with an `outcome` or other columns beside it")
    return [(row.line, {key: cell.strip() for key, cell in row.value.items()}) for row in read_csv(file, header)]


def _is_json(file: TraceFile) -> bool:
    with file.open_text() as stream:
        return bool(re.match(r"\s*(\{|\[\s*[{\]])", stream.read(1000)))
