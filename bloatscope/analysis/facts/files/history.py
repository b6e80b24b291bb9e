"""Follows the copies of one file in a thread, and marks the lines that later edits made untrue."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import product

from bloatscope.analysis.facts.differences import compare_lines
from bloatscope.analysis.facts.files.copies import FileCopy, FileLine
from bloatscope.analysis.facts.files.operations import Hunk
from bloatscope.analysis.facts.model import Origin, StaleUse
from bloatscope.analysis.facts.thread import Thread
from bloatscope.analysis.facts.timeline import Reading, Timeline
from bloatscope.text.marks import Mark
from bloatscope.text.wording import format_count

_MOST_DIFFED = 600
_TELLING_LINE = 12
_SHORT_FILE = 15
_TOLD = re.compile(
    r"([\w.-]+)(?: (?:\w+ed )?from \S+ to|: \S+ (?:->|→)| (?:\w+ed |set )?to| is now| ?=|:) ?[\"']?([^\s,;\"']+)"
)
_NAME_AND_VALUE = re.compile(r"([\w.-]+) ?[:=] ?[\"']?([^\s,;\"']+)")
_SETTING = re.compile(r"(?:export |const |let |var |- )?[\"']?[\w.-]+[\"']? ?[:=] ?[^(){}=]{1,80}")


class FileHistory:
    def __init__(self, thread: Thread, name: str) -> None:
        self.thread, self.name = thread, name
        self.copies: list[FileCopy] = []
        self.timelines: list[Timeline] = []
        self._by_current: dict[str, Timeline] = {}
        self._versions: Timeline | None = None
        self._removed: dict[str, Reading] = {}

    def read(self, copy: FileCopy) -> None:
        for old in self._list_sent_copies(copy.position):
            if old.read.part == copy.read.part and old.read.alone and copy.read.alone:
                marks = [Mark(copy.position, line.start, line.end) for line in copy.lines]
                self._replace(old, [line.text for line in copy.lines], copy.position, marks.__getitem__, copy.whole)
        self.copies.append(copy)

    def write(self, content: str, position: int) -> None:
        lines = _strip_lines(content.splitlines())
        for old in self._list_sent_copies(position):
            if old.read.alone:
                self._replace(old, lines, position, lambda index: self._locate(lines[index], [position]), whole=True)

    def edit(self, hunks: list[Hunk], positions: list[int]) -> None:
        """Apply an edit. `positions` are those of the call and of its result."""
        copies = self._list_sent_copies(positions[0])
        for old in copies if not hunks else ():
            told = list(_read_reported_edits(old, self.thread.blocks[positions[1]].text))
            if old.whole and not told:
                self._retire(old, positions[0], "edited since")
            hunks = [*hunks, *(hunk for hunk in told if hunk not in hunks)]
        for hunk in hunks if copies else ():
            before, after = map(_strip_lines, hunk)
            starts = [(copy, start) for copy in copies if before and (start := copy.find(before)) is not None]
            if len(before) == len(after) == 1 and starts:
                # Part of a line was replaced: the whole line says more.
                line = starts[-1][0].lines[starts[-1][1]].text
                before, after = [line], [line.replace(before[0], after[0])]
            for removed, added in _diff_lines(before, after):
                places = [(copy, range(start + removed.start, start + removed.stop)) for copy, start in starts]
                lines = after[added.start : added.stop]
                arrival = self._locate(max(lines, key=len), positions, hunk[1]) if lines else Mark(positions[0])
                self._change(before[removed.start : removed.stop], lines, places, arrival)

    def note_failed_edit(self, hunks: list[Hunk], position: int) -> None:
        """Note a stale use if the edit failed because it quotes a line as it used to be."""
        call = self.thread.ledger.lifetimes.written_by.get(position)
        for line in (line for hunk in hunks for line in _strip_lines(hunk[0])):
            if call and line in self._removed:
                self._removed[line].stale_uses.append(StaleUse(call, self._locate(line, [position])))
                return

    def _list_sent_copies(self, position: int) -> list[FileCopy]:
        carry = self.thread.ledger.lifetimes
        call = carry.first_sent(position)
        return [copy for copy in self.copies if call and (carry.last_sent(copy.position) or 0) >= call]

    def _replace(
        self, old: FileCopy, lines: list[str], position: int, mark_of: Callable[[int], Mark], whole: bool
    ) -> None:
        before = [line.text for line in old.lines]
        if before == lines or not lines:
            return
        whole &= old.whole
        if max(len(before), len(lines)) > (_SHORT_FILE if whole else _MOST_DIFFED):
            self._retire(old, position, f"a copy of {format_count(len(lines), 'line')}")
        else:
            # In a range of lines, an edit elsewhere shifts what the ends show.
            inner = [
                pair for pair in _diff_lines(before, lines) if whole or 0 < pair[0].start <= pair[0].stop < len(before)
            ]
            for removed, added in inner:
                if old.outdated.isdisjoint(removed):
                    arrival = mark_of(added.start) if added else Mark(position)
                    gone, came = before[removed.start : removed.stop], lines[added.start : added.stop]
                    self._change(gone, came, [(old, removed)], arrival)

    def _retire(self, old: FileCopy, position: int, new: str) -> None:
        """Mark the whole copy as outdated."""
        if not self._versions or self._versions.readings[-1].marks[0].position != old.position:
            first = Reading(f"a copy of {format_count(len(old.lines), 'line')}", old.position, [Mark(old.position)])
            self._versions = Timeline(self.name, Origin.FILE, [first])
            self.timelines.append(self._versions)
        last = self._versions.readings[-1]
        self._versions.readings.append(Reading(new + " (changed)" * (new == last.text), position, [Mark(position)]))
        self.copies.remove(old)

    def _change(
        self, removed: list[str], added: list[str], places: list[tuple[FileCopy, range]], arrival: Mark
    ) -> None:
        old, new = "\n".join(removed), "\n".join(added)
        for line in added:
            self._removed.pop(line, None)
        if not removed:
            self._mark_insertion(new, places, arrival)
            return
        places = [(copy, indexes) for copy, indexes in places if copy.outdated.isdisjoint(indexes)]
        spans = [(copy.position, copy.lines[indexes[0]], copy.lines[indexes[-1]]) for copy, indexes in places]
        marks = [Mark(position, first.start, last.end) for position, first, last in spans]
        timeline = self._by_current.pop(old, None)
        if timeline and all(mark.position >= timeline.readings[-1].marks[0].position for mark in marks):
            timeline.readings[-1].marks += marks
        elif spans:
            timeline = Timeline(self._name_line(spans[0][1]), Origin.FILE, [Reading(old, old, marks)])
            self.timelines.append(timeline)
        else:
            return
        timeline.readings.append(Reading(new or "(removed)", new, [arrival]))
        if _SETTING.fullmatch(old) and _SETTING.fullmatch(new):
            self._narrow(timeline)
        self._by_current[new] = timeline
        self._removed.update({line: timeline.readings[-2] for line in removed if len(line) > _TELLING_LINE})
        for copy, indexes in places:
            copy.outdated.update(indexes)

    def _mark_insertion(self, new: str, places: list[tuple[FileCopy, range]], arrival: Mark) -> None:
        """Mark the first gap in a copy. Nothing is struck out, since each of its lines is still true."""
        for copy, indexes in places:
            if not copy.outdated and not copy.has_gap:
                copy.has_gap = True
                line = copy.lines[max(0, indexes.start - 1)]
                at = line.end if indexes.start else line.start
                readings = [Reading("(lines missing)", "", [Mark(copy.position, at, at)]), Reading(new, new, [arrival])]
                self.timelines.append(Timeline(self._name_line(line), Origin.FILE, readings))

    def _narrow(self, timeline: Timeline) -> None:
        """Narrow a changed setting such as `retries = 2` to its value, which a reply may quote."""
        old, new = timeline.readings[-2:]
        found = compare_lines(old.text, new.text)
        if len(found) == 1 and found[0].label and old.text.startswith(new.text[: found[0].new[0]]):
            timeline.key, timeline.label = f"{found[0].label} in {self.name}", found[0].label
            old.value, new.value = old.text[slice(*found[0].old)], new.text[slice(*found[0].new)]

    def _name_line(self, line: FileLine) -> str:
        return f"{self.name} line {line.number}" if line.number else self.name

    def _locate(self, line: str, positions: list[int], parts: Sequence[str] = ()) -> Mark:
        """Return the place of the line or, failing that, of the first part that it was made from."""
        for text, position in product((line, *_strip_lines(parts)[:1]), positions):
            for spelling in (text, json.dumps(text, ensure_ascii=False)[1:-1], json.dumps(text)[1:-1]):
                if (start := self.thread.blocks[position].text.rfind(spelling)) >= 0:
                    return Mark(position, start, start + len(spelling))
        return Mark(positions[-1])


def _read_reported_edits(copy: FileCopy, result: str) -> Iterator[Hunk]:
    """Yield the edits that a result such as "Changed retries from 2 to 4" reports."""
    told = {match[1]: match[2].rstrip(".") for match in _TOLD.finditer(result)}
    for line in copy.lines if told else ():
        setting = _NAME_AND_VALUE.match(line.text)
        if setting and told.get(setting[1], setting[2]) != setting[2]:
            yield [line.text], [line.text[: setting.start(2)] + told[setting[1]] + line.text[setting.end(2) :]]


def _strip_lines(lines: Sequence[str]) -> list[str]:
    return [text for line in lines if (text := line.strip())]


def _diff_lines(before: list[str], after: list[str]) -> Iterator[tuple[range, range]]:
    """Yield the indexes of removed lines and of those in their place. Settings are taken one by one."""
    for action, start, end, first, last in SequenceMatcher(None, before, after).get_opcodes() if before else ():
        if action == "replace" and end - start == last - first and all(map(_SETTING.fullmatch, before[start:end])):
            yield from (
                (range(start + at, start + at + 1), range(first + at, first + at + 1)) for at in range(end - start)
            )
        elif action != "equal":
            yield range(start, end), range(first, last)
