"""Says what a file that no reader knows seems to be, and what would load."""

from __future__ import annotations

import json
import re

from ingest import dialects, tables
from ingest.files import TraceFile

ADVICE = "Load an agent's own log, an export of traces, or JSON with `messages` or with `request` and `response`"
_REPACK = "Unpack it, or pack it as zip, tar, gzip, Zstandard or xz"
_EXPORT = "Export its conversations as JSON Lines, each with `messages`"
_SIGNS = (
    (rb"\x89PNG", "a PNG image", ADVICE),
    (rb"\xff\xd8\xff", "a JPEG image", ADVICE),
    (rb"GIF8[79]a", "a GIF image", ADVICE),
    (rb"RIFF....WEBP", "a WebP image", ADVICE),
    (rb"%PDF-", "a PDF document", ADVICE),
    (rb"\xd0\xcf\x11\xe0", "an Office document", ADVICE),
    (rb"SQLite format 3", "an SQLite database", _EXPORT),
    (rb"........DUCK", "a DuckDB database", "If it is a Bloatscope store, open it with --db"),
    (rb"ARROW1|\xff\xff\xff\xff", "an Arrow table", "Save it as Parquet"),
    (rb"\x80[\x02-\x05]", "a Python pickle", _EXPORT),
    (rb"BZh[1-9]1AY", "a bzip2 file", _REPACK),
    (rb"7z\xbc\xaf", "a 7-Zip archive", _REPACK),
    (rb"Rar!\x1a", "a RAR archive", _REPACK),
    (rb"version https://git-lfs", "a Git LFS pointer", "Fetch the file itself with `git lfs pull`"),
    (rb"(?i)\s*<(!doctype html|html)", "a web page", "If it is a download, fetch the raw file"),
    (rb"\s*```", "JSON in a Markdown fence", "Remove the lines of backticks"),
    (rb"\s*(//|#)[^\n]*\n\s*[{\[]", "JSON under a comment", "Remove the comment, which JSON does not allow"),
    (rb"\d+:\d+:[a-z_]+;", "mitmproxy's own flow file", "Save the capture as HAR"),
)
_NAMED_FIELDS = 6


def describe_stranger(file: TraceFile) -> str | None:
    """Write the refusal of a file in no known format. Return None for broken JSON, whose fault says more."""
    guess = _guess_kind(file)
    return f"not a trace: it seems to be {guess[0]}. {guess[1]}" if guess else None


def _guess_kind(file: TraceFile) -> tuple[str, str] | None:
    for sign, kind, advice in _SIGNS:
        if re.match(sign, file.head, re.DOTALL):
            return kind, advice
    if tables.is_parquet(file):
        kind = f"a Parquet table with {_list_names(file, 'columns')}"
        return kind, "A table of conversations needs a `messages` or `conversations` column"
    text = file.head.decode(json.detect_encoding(file.head), "replace").lstrip()
    if not file.sample and not text.startswith(("{", "[")):
        return "binary data" if "\0" in text else "plain text or a table", ADVICE
    if file.first_problem():
        return None
    if any(dialects.detect_response(record) for record in file.sample):
        return "a model's responses without their requests", "Log each as `request` and `response` in one record"
    return f"JSON with {_list_names(file, 'fields')}", ADVICE


def _list_names(file: TraceFile, what: str) -> str:
    names = [f"`{name[:30]}`" for record in tables.sample(file)[:1] for name in record][:_NAMED_FIELDS]
    return f"{what} such as {', '.join(names)}" if names else "no records"
