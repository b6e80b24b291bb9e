"""Exports that come as a table, in CSV or Parquet, as well as in JSON."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from ingest import limits
from ingest.errors import Refusal
from ingest.files import Record, TraceFile
from ingest.jsonio import JsonObject

_PARQUET_MAGIC = b"PAR1"
_LONGEST_PREAMBLE = 50
_LONGEST_HEADER = 100_000
_BATCH_ROWS = 256


def has_column(file: TraceFile, column: str) -> bool:
    """Whether the file is a CSV or Parquet table with this column."""
    if file.head.startswith(_PARQUET_MAGIC):
        return any(column in row for row in islice(_parquet_rows(file), 1))
    return not file.sample and _header(file, column) is not None


def rows(file: TraceFile, column: str) -> Iterator[Record]:
    """The file's JSON objects, or the rows of its table, whose header has `column`. Empty cells are left out."""
    if file.head.startswith(_PARQUET_MAGIC):
        yield from (Record(row, number) for number, row in enumerate(_parquet_rows(file), 1))
    elif not file.sample and (header := _header(file, column)):
        yield from _csv_rows(file, *header)
    else:
        yield from file.records()


def _parquet_rows(file: TraceFile) -> Iterator[JsonObject]:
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
        except pa.ArrowException as error:
            raise Refusal(f"not valid Parquet ({error})") from None


def _header(file: TraceFile, column: str) -> tuple[int, str] | None:
    """How many lines stand above the header, and what separates its cells."""
    cell = re.compile(rf'(?:^|([,;\t|]))[ "]*{re.escape(column)}[ "]*(?:([,;\t|])|$)', re.IGNORECASE)
    # Binary data that opens with zero bytes passes for UTF-16 or UTF-32, until it is decoded.
    with file.open_text() as stream, suppress(UnicodeError):
        for skipped in range(_LONGEST_PREAMBLE):
            line = stream.readline(_LONGEST_HEADER)
            if not line.lstrip().startswith(("{", "[")) and (found := cell.search(line)) and any(found.groups()):
                return skipped, found[1] or found[2]
    return None


def _csv_rows(file: TraceFile, skipped: int, separator: str) -> Iterator[Record]:
    csv.field_size_limit(limits.RECORD_BYTES)
    with file.open_text() as stream:
        reader = csv.reader(islice(stream, skipped, None), delimiter=separator, skipinitialspace=True)
        try:
            header = next(reader)
            headings, line = [heading.strip() for heading in header], skipped + reader.line_num + 1
            for row in reader:
                with file.reading(line):
                    "".join(row).encode()
                    if any(row[len(headings) :]):
                        raise Refusal("has more cells than the header")
                    if any(map(str.strip, row)) and row != header:
                        yield Record({key: cell for key, cell in zip(headings, row, strict=False) if cell}, line)
                line = skipped + reader.line_num + 1
        except csv.Error as error:
            file.refuse(f"not valid CSV ({error})", skipped + reader.line_num)
