"""Turns files of any size into steps of about the same size, in a fixed order."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bloatscope.loading.identity.pieces import Piece
from bloatscope.loading.sources import InputFile, weigh_file
from bloatscope.loading.tasks import TaskInput
from ingest.archives import is_archive, unpack
from ingest.compression import UNREADABLE, is_compressed
from ingest.files import TraceFile, describe
from ingest.formats import FORMATS
from ingest.formats.base import Format
from ingest.limits import MB
from ingest.model import Run
from ingest.options import Options
from ingest.reading import read_as, recognise_file
from ingest.shards import cut_shards, has_lines
from ingest.splitters import SPLITTERS

STEP_BYTES = 4 * MB
_STEP_FILES = 64
_STEP_BLOCKS = 2000
# A file that one worker reads is held in memory with all its rows.
_MOST_STEPS_IN_ONE = 16


@dataclass
class LoadStep:
    items: list[TaskInput] = field(default_factory=list)
    weight: float = 0
    """Its share of the load, in the bytes that `weigh_file` counts."""
    discard: list[Path] = field(default_factory=list)
    """Scratch folders that no later step needs."""


class Planner:
    def __init__(self, scratch: Path, workers: int, *, masks_here: bool = False) -> None:
        """With `masks_here`, a file that is to be masked is read in this process, and workers get only the result."""
        self._scratch, self._workers, self._masks_here = scratch, workers, masks_here
        self._options = Options()
        self._large = 0.0

    def plan_steps(self, sources: Sequence[InputFile]) -> Iterator[LoadStep]:
        """Plans lazily, so that only the archives in hand take scratch space."""
        fair_share = (
            sum(source.weight for source in sources) / (4 * self._workers) if self._workers > 1 else float("inf")
        )
        self._large = max(STEP_BYTES, min(fair_share, _MOST_STEPS_IN_ONE * STEP_BYTES))
        joined = LoadStep()
        for index, source in enumerate(sources):
            self._options = source.options
            for step in self._plan_source(index, source):
                joined.items += step.items
                joined.weight += step.weight
                joined.discard += step.discard
                alone = any(item.format is not None for item in step.items)
                if alone or joined.weight >= STEP_BYTES / 2 or len(joined.items) >= _STEP_FILES:
                    yield joined
                    joined = LoadStep()
        yield joined

    @property
    def _is_private(self) -> bool:
        return self._masks_here and self._options.masks is not None

    def _plan_source(self, index: int, source: InputFile) -> Iterator[LoadStep]:
        if not is_archive(source.file):
            yield from self._plan_file(index, source, source.file, source.weight)
            return
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        members = unpack(source.file, folder)
        weights = [weigh_file(member) for member in members]
        scale = source.weight / (sum(weights) or 1)
        for member, weight in zip(members, weights, strict=True):
            for step in self._plan_file(index, source, member, weight):
                step.weight *= scale
                yield step
            source.file.problems += member.problems
        yield LoadStep(discard=[folder])

    def _plan_file(self, index: int, source: InputFile, file: TraceFile, weight: float) -> Iterator[LoadStep]:
        named = source.named and file is source.file
        if weight <= self._large and not self._is_private:
            yield LoadStep([TaskInput(index, file.afresh(), self._options, named)], weight)
            return
        # What was parsed to recognise it must not stay in memory for the rest of the load.
        reader = file.afresh()
        reader.problems, reader.looked_for = file.problems, file.looked_for
        if found := recognise_file(reader, named=named):
            source.recognised = True
            try:
                yield from self._plan_large_file(index, reader, found, weight)
            except UNREADABLE as error:
                file.refuse(describe(error))

    def _plan_large_file(self, index: int, file: TraceFile, found: Format, weight: float) -> Iterator[LoadStep]:
        splitter = SPLITTERS.get(found.NAME)
        if splitter is None or weight <= self._large or not has_lines(file):
            yield from self._read_here(index, file, found, weight)
            return
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        parts = list(cut_shards(_make_seekable(file, folder), splitter(), STEP_BYTES))
        scale = weight / (sum(shard.size for shard in parts) or 1)
        for shard in parts:
            if shard.size > _MOST_STEPS_IN_ONE * STEP_BYTES or self._is_private:
                shard.problems = file.problems
                yield from self._read_here(index, shard, found, shard.size * scale)
            else:
                yield LoadStep(
                    [TaskInput(index, shard, self._options, format=FORMATS.index(found))], shard.size * scale
                )
        yield LoadStep(discard=[folder])

    def _read_here(self, index: int, file: TraceFile, found: Format, weight: float) -> Iterator[LoadStep]:
        """Reads a file in this process, and shares out only its analysis."""
        stand_in, sealed = TraceFile.of(file.name, b""), self._options.seal()
        stand_in.origin = file.origin
        for runs in _batch_runs(read_as(found, file, self._options)):
            # How many runs it holds is not known, so each step stands for its text, and the last for the rest.
            share = min(weight / 4, sum(len(block.text) for run in runs for block in run.blocks))
            weight -= share
            pieces = [Piece(run, sealed) for run in runs]
            yield LoadStep([TaskInput(index, stand_in, format=FORMATS.index(found), pieces=pieces)], share)
        yield LoadStep(weight=weight)


def _batch_runs(runs: Iterable[Run]) -> Iterator[list[Run]]:
    batch, blocks = [], 0
    for run in runs:
        batch.append(run)
        blocks += len(run.blocks) + 1
        if blocks >= _STEP_BLOCKS:
            yield batch
            batch, blocks = [], 0
    if batch:
        yield batch


def _make_seekable(file: TraceFile, folder: Path) -> TraceFile:
    """Returns the file itself if it lies uncompressed on disk, else such a copy."""
    with file.open_packed() as packed:
        if file.path and not is_compressed(packed):
            return file
    copy = TraceFile.at(folder / "lines", file.name)
    copy.origin, copy.problems = file.origin, file.problems
    with file.open() as content, (folder / "lines").open("wb") as target:
        try:
            shutil.copyfileobj(content, target)
        except EOFError as error:
            # What came before the cut is still worth having.
            file.refuse(describe(error))
    return copy
