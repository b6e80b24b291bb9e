"""The copies of one file in a thread, and which of their lines later edits made untrue."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from bloatscope.facts.differences import line_differences
from bloatscope.facts.files.copies import Copy, Line
from bloatscope.facts.files.operations import Hunk
from bloatscope.facts.model import Mark, Origin, StaleUse
from bloatscope.facts.thread import Thread
from bloatscope.facts.timeline import Reading, Timeline
from bloatscope.wording import counted

_MOST_COPIES = 6
_MOST_DIFFED = 3000
_SHORT_FILE = 15
_MOST_CHANGES = 8
_SETTING = re.compile(r"(?:export |const |let |var |- )?[\"']?[\w.-]+[\"']? ?[:=] ?[^(){}=]{1,80}")

Change = tuple[range, list[str]]
"""Indexes of old lines, and the lines in their place."""


class FileHistory:
    def __init__(self, thread: Thread, name: str) -> None:
        self.thread, self.name = thread, name
        self.copies: list[Copy] = []
        self.timelines: list[Timeline] = []
        self._by_current: dict[str, Timeline] = {}
        self._removed: dict[str, Reading] = {}

    def read(self, copy: Copy) -> None:
        for old in self._still_sent(copy.position):
            if old.read.part == copy.read.part and old.read.alone and copy.read.alone:
                self._replace(old, [line.text for line in copy.lines], [copy.position], copy.whole)
        self.copies = [*self.copies[1 - _MOST_COPIES :], copy]

    def write(self, content: str, positions: list[int]) -> None:
        for old in self._still_sent(positions[0]):
            if old.whole:
                self._replace(old, _stripped(content.splitlines()), positions, whole=True)

    def edit(self, hunks: list[Hunk], positions: list[int]) -> None:
        copies = self._still_sent(positions[0])
        if not hunks:
            for old in copies:
                if old.whole:
                    self._retire(old, Mark(positions[0]), "edited since")
        for hunk in hunks if copies else ():
            before, after = map(_stripped, hunk)
            starts = [(copy, copy.find(before) if before else None) for copy in copies]
            for indexes, added in _changes(before, after):
                places = [
                    (copy, range(start + indexes.start, start + indexes.stop))
                    for copy, start in starts
                    if start is not None
                ]
                self._change(before[indexes.start : indexes.stop], added, places, positions)

    def failed_edit(self, hunks: list[Hunk], position: int) -> None:
        """An edit that fails because it quotes a line as it used to be has acted on the old copy."""
        call = self.thread.ledger.carry.written_by.get(position)
        for line in (line for hunk in hunks for line in _stripped(hunk[0])):
            if call and line in self._removed:
                self._removed[line].stale_uses.append(StaleUse(call, self._where(line, [position])))
                return

    def _still_sent(self, position: int) -> list[Copy]:
        carry = self.thread.ledger.carry
        call = carry.first_sent(position)
        return [copy for copy in self.copies if call and (carry.last_sent(copy.position) or 0) >= call]

    def _replace(self, old: Copy, lines: list[str], positions: list[int], whole: bool) -> None:
        before = [line.text for line in old.lines]
        if before == lines or not lines or max(len(before), len(lines)) > _MOST_DIFFED:
            return
        changes = list(_changes(before, lines))
        if not (old.whole and whole):
            # In a range of lines, an edit elsewhere shifts what the ends show.
            changes = [(indexes, added) for indexes, added in changes if indexes.start and indexes.stop < len(before)]
        if old.whole and whole and (len(before) > _SHORT_FILE or len(changes) > _MOST_CHANGES):
            self._retire(old, Mark(positions[0]), f"a newer copy of {counted(len(lines), 'line')}")
            return
        for indexes, added in changes[:_MOST_CHANGES]:
            if not old.edited:
                self._change(before[indexes.start : indexes.stop], added, [(old, indexes)], positions, once=True)
        old.edited |= bool(changes)

    def _retire(self, old: Copy, mark: Mark, new: str) -> None:
        readings = [
            Reading(f"the copy of {counted(len(old.lines), 'line')}", 0, [Mark(old.position)]),
            Reading(new, 1, [mark]),
        ]
        self.timelines.append(Timeline(self.name, Origin.FILE, readings))
        self.copies.remove(old)

    def _change(
        self,
        removed: list[str],
        added: list[str],
        places: list[tuple[Copy, range]],
        positions: list[int],
        *,
        once: bool = False,
    ) -> None:
        old, new = "\n".join(removed), "\n".join(added)
        places = [(copy, indexes) for copy, indexes in places if copy.outdated.isdisjoint(indexes)]
        spans = [(copy.position, copy.lines[indexes[0]], copy.lines[indexes[-1]]) for copy, indexes in places]
        marks = [Mark(position, first.start, last.end) for position, first, last in spans]
        arrival = self._where(added[0], positions) if added else Mark(positions[0])
        timeline = self._by_current.pop(old, None)
        if timeline:
            timeline.readings[-1].marks += marks
        elif spans:
            timeline = Timeline(self._key(spans[0][1]), Origin.FILE, [Reading(old, old, marks)])
            self.timelines.append(timeline)
        else:
            return
        timeline.readings.append(Reading(new or "(removed)", new, [arrival]))
        if len(timeline.readings) == 2 and _SETTING.fullmatch(old) and _SETTING.fullmatch(new):
            self._narrow(timeline)
        self._by_current[new] = timeline
        self._removed.update({line: timeline.readings[-2] for line in removed if len(line) > 12})
        for line in added:
            self._removed.pop(line, None)
        for copy, indexes in places:
            copy.outdated.update(indexes)

    def _narrow(self, timeline: Timeline) -> None:
        """`retries = 2` is a value with a name, which a reply may go on to quote."""
        old, new = timeline.readings
        found = line_differences(old.text, new.text)
        if len(found) == 1 and found[0].label and old.text.startswith(new.text[: found[0].new[0]]):
            timeline.key, timeline.label = f"{found[0].label} in {self.name}", found[0].label
            old.value, new.value = old.text[slice(*found[0].old)], new.text[slice(*found[0].new)]

    def _key(self, line: Line) -> str:
        return f"{self.name} line {line.number}" if line.number else self.name

    def _where(self, line: str, positions: list[int]) -> Mark:
        for position in positions:
            for spelling in (line, json.dumps(line, ensure_ascii=False)[1:-1], json.dumps(line)[1:-1]):
                if (start := self.thread.blocks[position].text.rfind(spelling)) >= 0:
                    return Mark(position, start, start + len(spelling))
        return Mark(positions[0])


def _stripped(lines: list[str]) -> list[str]:
    return [text for line in lines if (text := line.strip())]


def _changes(before: list[str], after: list[str]) -> Iterator[Change]:
    """An insertion is charged to the line above it, which no longer leads on to what the copy shows."""
    if not before:
        return
    for action, start, end, first, last in SequenceMatcher(None, before, after).get_opcodes():
        added = after[first:last]
        if action == "insert":
            yield (range(start - 1, start), [before[start - 1], *added]) if start else (range(1), [*added, before[0]])
        elif action == "replace" and end - start == len(added) and all(map(_SETTING.fullmatch, before[start:end])):
            yield from ((range(at, at + 1), [line]) for at, line in enumerate(added, start))
        elif action != "equal":
            yield range(start, end), added
