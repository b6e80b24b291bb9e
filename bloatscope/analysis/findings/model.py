"""Defines what a detector reports."""

from __future__ import annotations

from enum import StrEnum

from msgspec import Struct

from bloatscope.text.marks import Mark


class Harm(StrEnum):
    """How much a finding matters, from the least to the most."""

    NOTE = "note"
    """It is worth knowing, and needs no action."""
    COST = "cost"
    """It only costs money."""
    RISK = "risk"
    """It can mislead the agent."""
    INCIDENT = "incident"
    """The agent did something wrong, or lost what it needed."""

    @property
    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {harm: rank for rank, harm in enumerate(Harm)}


class Waste(Struct, frozen=True, array_like=True):
    """`tokens` of a block had stopped helping in those calls from `first` to `last` that sent it."""

    position: int
    tokens: int
    first: int
    last: int


class Finding(Struct, frozen=True, kw_only=True):
    kind: str
    harm: Harm = Harm.COST
    subject: str
    """A tool's name, a fact's key, and so on."""
    call: int
    """The first call for which it holds."""
    last_call: int
    detail: str
    """What happened, in one or two plain sentences."""
    evidence: tuple[Mark, ...] = ()
    """The place to show first comes first. What was lost stands in an earlier call's input."""
    waste: tuple[Waste, ...] = ()
    """A detector claims it; what another finding already counts is then taken out."""
    tokens: int = 0
    """Waste: tokens times the calls that re-sent them. A token counts under one finding only."""
    cost: float | None = None
    fact_id: str | None = None
    replay_call: int | None = None
    """Where the harm shows only later: the call at which to test the fix."""


class KindInfo(Struct, frozen=True, kw_only=True):
    """What all findings of a kind share."""

    title: str
    harm: Harm
    """The usual harm. A single finding can have more or less."""
    one: str
    """The headline of a single finding, with `{subject}`."""
    many: str
    """The headline of several, with `{count}`."""
    advice: str
    """What to change, in plain words."""
    trim: str | None = None
    """The trim that tests that change, as `--trim` takes it."""
    by_harm: dict[Harm, tuple[str, str]] = {}
    """Other headlines, of one and of many, for findings with this harm."""


class FindingGroup(Struct, frozen=True):
    """Repeats of one kind, shown as one line."""

    kind: str
    headline: str
    findings: tuple[Finding, ...]
    """The most important first."""
    tokens: int
    cost: float | None
    harm: Harm
    """The worst of them. The headline speaks only of the findings that have it."""
    trim: str | None

    @property
    def leading(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.harm is self.harm]
