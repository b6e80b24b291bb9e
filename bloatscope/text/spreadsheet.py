"""CSV that is safe to open in a spreadsheet: trace text never becomes a formula."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Sequence

from ingest.redaction import Redactor

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def to_csv(columns: Sequence[str], rows: Iterable[Sequence[object]], *, masked: bool = True) -> str:
    """Write a table as CSV. Such a file gets passed on, so credentials are masked unless `masked` is false."""
    output, mask = io.StringIO(), Redactor().text if masked else str
    csv.writer(output).writerows(
        [_escape_formula(mask(cell)) if isinstance(cell, str) else cell for cell in row] for row in (columns, *rows)
    )
    return output.getvalue()


def _escape_formula(cell: str) -> str:
    return f"'{cell}" if cell.lstrip(" \n").startswith(_FORMULA_STARTS) else cell
