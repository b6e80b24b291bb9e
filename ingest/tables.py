"""Reads tables: CSV as people and spreadsheets save it, Parquet, and the same rows as JSON."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from ingest import limits
from ingest.errors import Refusal, Unreadable
from ingest.files import Record, TraceFile
from ingest.jsonio import Json, JsonObject, parse_embedded

_PARQUET_MAGIC = b"PAR1"
_SEPARATORS = ",;\t|"
_LONGEST_PREAMBLE = 50
_LONGEST_HEADER = 100_000
_BATCH_ROWS = 256
_SAMPLE_ROWS = 25
# A few accented names are too little to tell Windows-1252 from the other code pages, which are far rarer.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
_SAVE_AS_UTF8 = "save the table as CSV UTF-8"
# Excel's limit, and the length at which it cuts a cell of a CSV file that it opens.
_CUT_CELL_LENGTHS = (32_767, 32_759)


class CsvHeader(NamedTuple):
    lines_above: int
    separator: str
    headings: list[str]


def normalise_heading(heading: str) -> str:
    """Spell `traceId`, `trace_id` and `Trace ID` alike."""
    return re.sub(r"[\W_]", "", heading).lower()


def is_parquet(file: TraceFile) -> bool:
    return file.head.startswith(_PARQUET_MAGIC)


def sample(file: TraceFile) -> list[JsonObject]:
    """Return the first few JSON objects or Parquet rows, to recognise the format by."""
    return [record.value for record in islice(records(file), _SAMPLE_ROWS)] if is_parquet(file) else file.sample


def records(file: TraceFile) -> Iterator[Record]:
    """Yield the file's JSON objects, or its Parquet rows as the JSON that they were made from."""
    if not is_parquet(file):
        return file.records()
    return (Record(_drop_nulls(row), number) for number, row in enumerate(_read_parquet(file), 1))


def _drop_nulls(value: Json) -> Json:
    """Drop the nulls that Parquet gives each object for the fields that only other objects have."""
    if isinstance(value, dict):
        return {key: _drop_nulls(item) for key, item in value.items() if item is not None}
    return [_drop_nulls(item) for item in value] if isinstance(value, list) else value


def has_column(file: TraceFile, column: str) -> bool:
    """Tell whether the file is a CSV or Parquet table with this column."""
    wanted = normalise_heading(column)
    if is_parquet(file):
        return any(wanted in map(normalise_heading, row) for row in islice(_read_parquet(file), 1))
    return not file.sample and find_header(file, {wanted}) is not None


def read_rows(file: TraceFile, column: str) -> Iterator[Record]:
    """Yield the file's JSON objects, or the rows of its table, whose header has `column`. Empty cells are left out."""
    if is_parquet(file):
        yield from (Record(row, number) for number, row in enumerate(_read_parquet(file), 1))
    elif not file.sample and (header := find_header(file, {normalise_heading(column)})):
        try:
            yield from read_csv(file, header)
        except BrokenTable as error:
            file.refuse(str(error), error.line)
    else:
        yield from file.records()


class BrokenTable(Refusal):
    """The rest of a CSV file cannot be read."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


def find_header(file: TraceFile, known: Collection[str]) -> CsvHeader | None:
    """Find the first line that has several headings, one of which, once normalised, is in `known`."""
    csv.field_size_limit(limits.RECORD_BYTES)
    # Binary data that opens with zero bytes passes for UTF-16 or UTF-32, until it is decoded.
    with file.open_text() as stream, suppress(UnicodeError):
        for above in range(_LONGEST_PREAMBLE):
            line = stream.readline(_LONGEST_HEADER)
            # A note in Markdown may well name a column, in a table or between commas.
            if line.lstrip().startswith(("{", "[", "| ")) or "`" in line:
                continue
            splits = {mark: next(csv.reader([line], delimiter=mark, skipinitialspace=True), []) for mark in _SEPARATORS}
            separator = max(splits, key=lambda mark: len(splits[mark]))
            headings = [normalise_heading(cell) for cell in splits[separator] if cell.strip()]
            if len(headings) > 1 and any(heading in known for heading in headings):
                return CsvHeader(above, separator, headings)
    return None


def read_csv(file: TraceFile, header: CsvHeader) -> Iterator[Record]:
    """Yield each row as its cells by heading, without the empty ones. A bad row ends up in `file.problems`."""
    encoding, line = _detect_encoding(file), header.lines_above + 1
    with file.open() as stream:
        lines = islice(io.TextIOWrapper(stream, encoding, newline=""), header.lines_above, None)
        reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
        try:
            headings = [heading.lstrip("\ufeff").strip() for heading in next(reader, [])]
            line += reader.line_num
            for row in reader:
                with file.reading(line):
                    if any(map(str.strip, row[len(headings) :])):
                        raise Refusal(f"has more cells than the header; quote a value with {header.separator!r} in it")
                    cells = {key: cell for key, cell in zip(headings, row, strict=False) if key and cell.strip()}
                    _refuse_cut_cells(cells)
                    if any(key != cell.strip() for key, cell in cells.items()):
                        yield Record(cells, line)
                line = header.lines_above + reader.line_num + 1
        except csv.Error:
            raise BrokenTable('a quote (") opens a cell and does not close it at its end', line) from None


def _detect_encoding(file: TraceFile) -> str:
    from charset_normalizer import from_bytes

    # Traces are full of symbols and colour codes, so no text is too untidy to be text.
    with file.open() as stream:
        match = from_bytes(stream.read(), threshold=100, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if match is None:
        raise BrokenTable(f"is neither Unicode nor Windows-1252 text; {_SAVE_AS_UTF8}")
    if match.encoding == "cp1252":
        file.notice(f"read as Windows-1252; if letters look wrong, {_SAVE_AS_UTF8}")
    return "utf_8_sig" if match.encoding == "utf_8" else match.encoding


def _refuse_cut_cells(cells: dict[str, str]) -> None:
    for heading, cell in cells.items():
        # A spreadsheet counts an emoji as two characters.
        lengths = {len(cell), len(cell.encode("utf-16-le")) // 2} if 16_000 < len(cell) < 33_000 else set()
        if lengths.intersection(_CUT_CELL_LENGTHS) and parse_embedded(cell) is None:
            raise Refusal(
                f"`{heading}` was cut at a spreadsheet's limit of 32,767 characters; load the export as it was made"
            )


def _read_parquet(file: TraceFile) -> Iterator[JsonObject]:
    import pyarrow as pa
    from pyarrow import parquet

    with file.open() as stream:
        try:
            table = parquet.ParquetFile(stream)
            groups = map(table.metadata.row_group, range(table.num_row_groups))
            limits.check_expansion(stream.seek(0, 2), sum(group.total_byte_size for group in groups))
            for batch in table.iter_batches(_BATCH_ROWS):
                # Python has no nanosecond times, and Arrow would import pandas for them.
                times = [f.with_type(pa.int64()) if pa.types.is_timestamp(f.type) else f for f in batch.schema]
                for row in batch.cast(pa.schema(times)).to_pylist():
                    yield {key: value for key, value in row.items() if value is not None}
        except pa.ArrowException:
            raise Unreadable("it is not valid Parquet, being damaged or cut short") from None
