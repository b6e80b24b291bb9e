"""Defines a fact: a value that a later one replaced, and the places where each stands."""

from __future__ import annotations

from enum import StrEnum

from msgspec import Struct
from msgspec.structs import force_setattr

from bloatscope.text.marks import Mark


class Origin(StrEnum):
    """What replaced the value."""

    RECORD = "record"  # a newer tool result, or a write, for the same record
    REQUEST = "request"  # the same request with other arguments
    CORRECTION = "correction"  # something that the user or the assistant said
    FILE = "file"
    DOCUMENT = "document"
    INSTRUCTION = "instruction"  # a later instruction that conflicts; only a model scan finds these


class Cause(StrEnum):
    """Who replaced the value."""

    USER = "user"
    OUTSIDE = "outside"  # it changed in the world, and a tool or a document showed that
    AGENT = "agent"  # the agent's own successful action, or its own words


class StaleUse(Struct, frozen=True):
    call: int
    mark: Mark
    """In that call's reply."""


class Fact(Struct, frozen=True, kw_only=True):
    id: str
    """Made from content, not positions, so that a dismissal outlives a reload or a growing run."""
    key: str
    """Whose value it is, for people: `order #W1 status`. Facts with one key form a timeline."""
    old: str
    new: str
    old_marks: tuple[Mark, ...]
    """Every place where the old value stands for this fact, and for no other."""
    new_mark: Mark
    call: int
    """The first call whose input holds the new value."""
    until_call: int | None = None
    """If the value was changed back: the last call for which it was superseded."""
    stale_uses: tuple[StaleUse, ...] = ()
    model_found: bool = False
    origin: Origin = Origin.RECORD
    cause: Cause = Cause.OUTSIDE
    certain: bool = True
    """False for a change in words that the language pass only thinks likely."""
    known_at: int = 0
    """The first call whose input alone shows the change. It is `call`, unless a later message settled it."""

    def __post_init__(self) -> None:
        if self.known_at < self.call:
            force_setattr(self, "known_at", self.call)

    def holds_at(self, call: int) -> bool:
        return self.call <= call and (self.until_call is None or call <= self.until_call)
