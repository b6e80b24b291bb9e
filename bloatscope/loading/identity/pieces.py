"""A piece is what one file, or the store, holds of a run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

from msgspec.structs import replace

from ingest.conflicts import find_clash
from ingest.model import Run
from ingest.options import Options


@dataclass(eq=False)
class Piece:
    run: Run
    options: Options = field(default_factory=Options)
    """Those that have been applied to it, sealed."""
    origins: tuple[str, ...] = ()
    """The files that it was read from."""
    source: str | None = None
    """Names one reading of one file, whose records are all distinct. None for a stored run."""
    held_by: frozenset[str] = frozenset()
    """For a stored run, the sources that this load has already found it in."""

    def __post_init__(self) -> None:
        self.origins = self.origins or (self.run.origin,)

    def shares_origin(self, other: Piece) -> bool:
        return not set(self.origins).isdisjoint(other.origins)

    def is_other_arm(self, stored: Piece) -> bool:
        """Tells whether it comes from another file, loaded under another value of one of that run's tags."""
        return not self.shares_origin(stored) and bool(find_clash(self.options.tags, stored.run.tags))


@dataclass(eq=False)
class ResolvedRun:
    """A run as it will be stored, and the pieces that it stands for."""

    piece: Piece
    members: list[Piece]

    @property
    def id(self) -> str:
        return self.piece.run.id

    @classmethod
    def of(cls, piece: Piece) -> ResolvedRun:
        return cls(piece, [piece])


def assemble_piece(run: Run, members: Sequence[Piece], given: Options) -> Piece:
    """Gives a run the options and files of its pieces. `given` are the options that the user has just named."""
    # What a file was once loaded with yields to what has since been done to its stored run.
    ranked = sorted(members, key=lambda piece: piece.source is None)
    options = reduce(or_, (piece.options for piece in ranked))
    options |= given if any(piece.source for piece in members) else Options()
    origins = tuple(dict.fromkeys(origin for piece in members for origin in piece.origins))
    return Piece(replace(run, origin=origins[0]), options, origins)
