"""Reads a file's lines from the tool result that shows it."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from bloatscope.analysis.facts.files.operations import Read
from bloatscope.text.fields import Fields, walk_leaves
from ingest.jsonio import parse_embedded

_NUMBERED = re.compile(r" *(\d+)(?:→|\||\t|\\t|: )")
_LINE = re.compile(r"([^\n]*)\n?")
_ESCAPED_LINE = re.compile(r"((?:[^\\]|\\[^n])*+)(?:\\n)?")
_ENVELOPE = re.compile(
    r"<returncode>\d+</returncode>\s*<output>\n?|(?:[A-Z][^\n]{0,200}\n){1,6}?Output:\n|Here's the result of [^\n]*\n"
)
_TRAILER = re.compile(r"</output>\s*$|<system-reminder>")
_CUT = re.compile(r"truncated|elided|omitted|more lines", re.IGNORECASE)


class FileLine(NamedTuple):
    text: str
    """Without its number and indentation."""
    start: int
    end: int
    number: int | None


class FileCopy:
    def __init__(self, position: int, fields: Fields, read: Read) -> None:
        self.position, self.read = position, read
        self._fields = fields
        self.outdated: set[int] = set()
        """Indexes of the lines that are marked already."""
        self.has_gap = False

    @cached_property
    def lines(self) -> list[FileLine]:
        """The lines that are not blank."""
        text = self._fields.text
        start, end, escaped = self._locate_content()
        matches = [match for match in (_ESCAPED_LINE if escaped else _LINE).finditer(text, start, end) if match[0]]
        prefixes = [_NUMBERED.match(match[1]) for match in matches]
        numbered = 2 * sum(map(bool, prefixes)) > len(matches)
        lines = []
        first = self.read.first_line if self.read.alone else None
        for count, (match, prefix) in enumerate(zip(matches, prefixes, strict=True)):
            number = int(prefix[1]) if numbered and prefix else first and first + count
            raw = match[1][prefix.end() :] if numbered and prefix else match[1]
            shown = str((parse_embedded(f'["{raw}"]') or [raw])[0]) if escaped and "\\" in raw else raw
            if shown.strip() and (prefix or not numbered):
                last = match.end(1) - len(raw) + len(raw.rstrip())
                lines.append(FileLine(shown.strip(), last - len(raw.strip()), last, number))
        return lines

    @cached_property
    def whole(self) -> bool:
        return not self.read.part and self.read.alone and not _CUT.search(self._fields.text)

    def find(self, wanted: list[str]) -> int | None:
        """Return the index of these lines if they stand only once. The first and last may be parts of lines."""
        if len(wanted) > 2:
            starts = [at - 1 for at in self._index.get(wanted[1], ()) if at]
        else:
            starts = [at for at, line in enumerate(self.lines) if wanted[0] in line.text]
        found = [at for at in starts if self._holds(at, wanted)]
        return found[0] if len(found) == 1 else None

    @cached_property
    def _index(self) -> dict[str, list[int]]:
        index = defaultdict(list)
        for at, line in enumerate(self.lines):
            index[line.text].append(at)
        return index

    def _holds(self, start: int, wanted: list[str]) -> bool:
        have = [line.text for line in self.lines[start : start + len(wanted)]]
        if len(have) != len(wanted) or len(wanted) == 1:
            return len(wanted) == 1
        return have[0].endswith(wanted[0]) and have[-1].startswith(wanted[-1]) and have[1:-1] == wanted[1:-1]

    def _locate_content(self) -> tuple[int, int, bool]:
        """Return where the file is in the result, and whether that is inside a JSON string."""
        fields, text = self._fields, self._fields.text
        if not fields.plain and not self.read.path.endswith((".json", ".ipynb")):
            strings = [(len(value), path) for path, value in walk_leaves(fields.value) if isinstance(value, str)]
            if strings and (stretch := fields.stretch(max(strings, key=lambda entry: entry[0])[1])):
                return *stretch, True
        envelope, trailer = _ENVELOPE.match(text), _TRAILER.search(text)
        return envelope.end() if envelope else 0, trailer.start() if trailer else len(text), False
