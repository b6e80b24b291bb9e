"""Joins rows of labels to stored runs, by run name or file name."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from unicodedata import normalize

from bloatscope.store import Store, cohorts, inventory, user
from bloatscope.store.user import Label
from bloatscope.text.wording import format_count
from ingest.errors import Refusal
from ingest.files import MISSHAPEN, UNREADABLE, TraceFile
from ingest.formats import detect_format
from ingest.labels import FILE_COLUMNS, NAME_COLUMNS, LabelRow, looks_like_labels
from ingest.tables import normalise_heading

_Index = dict[str, set[str]]
_TELLING_COLUMNS = 8
_PACKED = re.compile(r"\.(gz|zst|xz)$")


def split_off_labels(sources: Sequence[Path | TraceFile]) -> tuple[list[Path | TraceFile], list[TraceFile]]:
    """Part the traces from the tables of labels that were named or uploaded with them. Folders are not searched."""
    traces, labels = [], []
    for source in sources:
        file = source.afresh() if isinstance(source, TraceFile) else TraceFile.at(source)
        if (file.path is None or file.path.is_file()) and _is_labels(file):
            labels.append(file.afresh())
        else:
            traces.append(source)
    return traces, labels


def _is_labels(file: TraceFile) -> bool:
    try:
        return looks_like_labels(file) and detect_format(file) is None
    except (Refusal, *UNREADABLE, *MISSHAPEN):
        return False


def apply_labels(store: Store, file: TraceFile, rows: Sequence[LabelRow], among: Collection[str] | None) -> int:
    """Label runs, and return how many. `among` keeps a load's labels off older runs with the same names."""
    runs = _RunIndex(store, [run for run in inventory.list_known_runs(store) if among is None or run.id in among])
    columns = _choose_key_columns(rows, runs)
    scope = "stored run" if among is None else "run of this load"
    if not columns:
        example = f", such as {runs.example!r}" if runs.example else ""
        file.refuse(f"no row names a {scope}{example}, or the file that it came from")
        return 0
    not_tags = {*columns, *_find_own_columns(store, rows, runs)}
    labels: dict[str, Label] = {}
    decided_on: dict[str, int] = {}
    shared = 0
    for row in rows:
        keys = {column: row.keys[column] for column in columns if column in row.keys}
        found = set.intersection(*(runs.find(*key) for key in keys.items())) if keys else set()
        tags = {column: cell for column, cell in (row.keys | row.tags).items() if column not in not_tags}
        clash = next((run for run in sorted(found) if _contradicts(labels.get(run), row)), None)
        if not found:
            file.notice(f"{' in '.join(map(repr, (keys or row.keys).values()))} matches no {scope}", row.line)
        elif clash:
            file.refuse(f"line {decided_on[clash]} gives the same run the opposite outcome", row.line)
        elif row.outcome or row.score is not None or tags:
            shared += len(found) > 1 and not all(map(_names_files, keys))
            for run in found:
                old = labels.get(run, Label())
                score = old.score if row.score is None else row.score
                labels[run] = Label(row.outcome or old.outcome, score, old.tags | tags)
                if row.outcome:
                    decided_on[run] = row.line
    if shared:
        file.notice(f"in {format_count(shared, 'row')}, several runs share the name; each of them got the label")
    user.set_labels(store, labels)
    return len(labels)


def _find_own_columns(store: Store, rows: Sequence[LabelRow], runs: _RunIndex) -> set[str]:
    """Return the columns that Bloatscope wrote, if the table is one of its exports. They are figures, not tags."""
    exported = set(map(normalise_heading, cohorts.list_exported_columns(store)))
    own = {column for row in rows for column in (*row.keys, *row.tags) if normalise_heading(column) in exported}
    has_our_ids = any(cell in runs.ids for row in rows for cell in row.keys.values())
    return own if len(own - {"group"}) >= (2 if has_our_ids else _TELLING_COLUMNS) else set()


def _contradicts(label: Label | None, row: LabelRow) -> bool:
    return bool(label and label.outcome and row.outcome and label.outcome is not row.outcome)


def _names_files(column: str) -> bool:
    return normalise_heading(column) in FILE_COLUMNS


def _choose_key_columns(rows: Sequence[LabelRow], runs: _RunIndex) -> list[str]:
    """Choose the column of names and the column of files that match the most rows. The others are tags."""
    hits: dict[str, int] = defaultdict(int)
    for row in rows:
        for column, cell in row.keys.items():
            hits[column] += bool(runs.find(column, cell))
    chosen = []
    for known in (NAME_COLUMNS, FILE_COLUMNS):
        ranked = [
            (-hits[c], known.index(normalise_heading(c)), c) for c in hits if hits[c] and normalise_heading(c) in known
        ]
        chosen += [min(ranked)[2]] if ranked else []
    return chosen


class _RunIndex:
    def __init__(self, store: Store, runs: Sequence[inventory.KnownRun]) -> None:
        self.example = runs[0].name if runs else None
        self.ids = {run.id for run in runs}
        self._exact: _Index = defaultdict(set)
        self._loose: _Index = defaultdict(set)
        self._titles: _Index = defaultdict(set)
        self._by_ending: _Index = defaultdict(set)
        for row in cohorts.describe_runs(store, self.ids):
            self._titles[_normalise_name(row["name"])].add(row["run_id"])
        for run in runs:
            self._exact[run.id].add(run.id)
            self._exact[run.name].add(run.id)
            self._loose[_normalise_name(run.name)].add(run.id)
            for origin in run.origins:
                for ending in _list_endings(origin):
                    self._by_ending[ending].add(run.id)
        self._shown = sorted(
            (shown, run) for index in (self._loose, self._titles) for shown, ids in index.items() for run in ids
        )

    def find(self, column: str, cell: str) -> set[str]:
        by_file = self._by_ending.get(_normalise_path(cell)) or set()
        if _names_files(column):
            return by_file
        name = _normalise_name(cell)
        return (
            self._exact.get(cell) or self._loose.get(name) or self._titles.get(name) or by_file or self._complete(name)
        )

    def _complete(self, name: str) -> set[str]:
        """Find the runs whose name or title a page has shortened to this."""
        if not (name.endswith("…") and (start := name[:-1])):
            return set()
        first, last = (bisect_left(self._shown, (start + end,)) for end in ("", "\U0010ffff"))
        return {run for _, run in self._shown[first:last]}


def _normalise_name(name: str) -> str:
    """Undo what a page or a spreadsheet does to a name: 7 becomes 7.0, 007 becomes 7, and -x becomes '-x."""
    number = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", name)
    return number[1] if number else " ".join(normalize("NFC", name).split()).removeprefix("'").casefold()


def _normalise_path(text: str) -> str:
    return _PACKED.sub("", re.sub(r"^(\.\.?/)+", "", text.replace("\\", "/").casefold()))


def _list_endings(origin: str) -> Iterator[str]:
    """Yield each way to name a file: with more or fewer of its folders, and with more or fewer extensions."""
    *folders, name = _normalise_path(origin).split("/")
    stems = name.split(".")
    for start in range(len(folders) + 1):
        for end in range(1, len(stems) + 1):
            yield "/".join([*folders[start:], ".".join(stems[:end])])
