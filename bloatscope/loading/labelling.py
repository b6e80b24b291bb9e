"""Joins rows of labels to stored runs, by run name or file name."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from bloatscope.store import Store, inventory, user
from bloatscope.store.user import Label
from bloatscope.text.wording import counted
from ingest.files import TraceFile
from ingest.labels import FILE_COLUMNS, NAME_COLUMNS, LabelRow, plain

_Index = dict[str, set[str]]
_PACKED = re.compile(r"\.(gz|zst|xz)$")


def apply_labels(store: Store, file: TraceFile, rows: Sequence[LabelRow], among: Collection[str] | None) -> int:
    """Returns how many runs got a label. `among` keeps a load's labels off older runs with the same names."""
    runs = _Runs([run for run in inventory.known_runs(store) if among is None or run.id in among])
    columns = _joining_columns(rows, runs)
    scope = "stored run" if among is None else "run of this load"
    if not columns:
        example = f", such as {runs.example!r}" if runs.example else ""
        file.refuse(f"no row names a {scope}{example}, or the file that it came from")
        return 0
    labels: dict[str, Label] = {}
    decided_on: dict[str, int] = {}
    shared = 0
    for row in rows:
        keys = {column: row.keys[column] for column in columns if column in row.keys}
        found = set.intersection(*(runs.find(*key) for key in keys.items())) if keys else set()
        clash = next((run for run in sorted(found) if _contradicts(labels.get(run), row)), None)
        if not found:
            file.notice(f"{' in '.join(map(repr, (keys or row.keys).values()))} matches no {scope}", row.line)
        elif clash:
            file.refuse(f"line {decided_on[clash]} gives the same run the opposite outcome", row.line)
        else:
            shared += len(found) > 1 and not all(map(_names_files, keys))
            tags = {column: cell for column, cell in row.keys.items() if column not in columns} | row.tags
            for run in found:
                old = labels.get(run, Label())
                score = old.score if row.score is None else row.score
                labels[run] = Label(row.outcome or old.outcome, score, old.tags | tags)
                if row.outcome:
                    decided_on[run] = row.line
    if shared:
        file.notice(f"in {counted(shared, 'row')}, several runs share the name; each of them got the label")
    user.set_labels(store, labels)
    return len(labels)


def _contradicts(label: Label | None, row: LabelRow) -> bool:
    return bool(label and label.outcome and row.outcome and label.outcome is not row.outcome)


def _names_files(column: str) -> bool:
    return plain(column) in FILE_COLUMNS


def _joining_columns(rows: Sequence[LabelRow], runs: _Runs) -> list[str]:
    """The column of names and the column of files that match the most rows. The others are tags."""
    hits: dict[str, int] = defaultdict(int)
    for row in rows:
        for column, cell in row.keys.items():
            hits[column] += bool(runs.find(column, cell))
    chosen = []
    for known in (NAME_COLUMNS, FILE_COLUMNS):
        ranked = [(-hits[c], known.index(plain(c)), c) for c in hits if hits[c] and plain(c) in known]
        chosen += [min(ranked)[2]] if ranked else []
    return chosen


class _Runs:
    def __init__(self, runs: Sequence[inventory.KnownRun]) -> None:
        self.example = runs[0].name if runs else None
        self._exact: _Index = defaultdict(set)
        self._loose: _Index = defaultdict(set)
        self._by_ending: _Index = defaultdict(set)
        for run in runs:
            self._exact[run.id].add(run.id)
            self._exact[run.name].add(run.id)
            self._loose[_loose(run.name)].add(run.id)
            for origin in run.origins:
                for ending in _endings(origin):
                    self._by_ending[ending].add(run.id)

    def find(self, column: str, cell: str) -> set[str]:
        by_file = self._by_ending.get(_path(cell)) or set()
        if _names_files(column):
            return by_file
        return self._exact.get(cell) or self._loose.get(_loose(cell)) or by_file


def _loose(name: str) -> str:
    """A spreadsheet writes the id 7 as 7.0, and 007 as 7."""
    number = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", name)
    return number[1] if number else name.strip().casefold()


def _path(text: str) -> str:
    return _PACKED.sub("", re.sub(r"^(\.\.?/)+", "", text.replace("\\", "/").casefold()))


def _endings(origin: str) -> Iterator[str]:
    """Each way to name a file: with more or fewer of its folders, and with more or fewer extensions."""
    *folders, name = _path(origin).split("/")
    stems = name.split(".")
    for start in range(len(folders) + 1):
        for end in range(1, len(stems) + 1):
            yield "/".join([*folders[start:], ".".join(stems[:end])])
