"""Gives each block one size, and splits each call's reported input by source.

From one call to the next, the provider's count grows by the size of the blocks that entered. So a new block's
estimate is corrected by that growth, once, and what the log does not show stays as it was. A size depends only on
the calls up to the first that sent the block, so a run that grows keeps its earlier figures.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import TypeVar

from msgspec import Struct

from bloatscope.tokens.block_lifetimes import BlockLifetimes
from bloatscope.tokens.families import DEFAULT, Family, find_family
from bloatscope.tokens.provider_edits import find_removed
from bloatscope.tokens.running_estimate import RunningEstimate, is_opaque
from bloatscope.tokens.sources import NO_TOKENS, Source
from ingest.dialects.base import COMPACTION
from ingest.model import Call, EditKind, Fidelity, Kind, Role, Run, Usage

_Key = TypeVar("_Key")
_TURNS = (Source.HISTORY, Source.TOOL_RESULT, Source.RETRIEVAL)
_FRAMING_ERROR = 30
# A smaller fall is more likely a change in the unlogged prompt than the loss of turns.
_SMALLEST_FALL = 1000
_SMALLEST_REPLY = 100
_CLEARED = {EditKind.TOOL_RESULTS: "old tool results", EditKind.THINKING: "old thinking"}


class InputSplit(Struct, frozen=True):
    """One call's input, by source. `CallCount` explains the fields."""

    estimated: int
    by_source: dict[Source, int]
    scale: float
    resent: int
    dropped: tuple[int, ...]
    note: str | None
    share: Usage | None = None


class ThreadSizer:
    """Takes the calls of one thread in order, and corrects `sizes` in place as blocks are first sent."""

    def __init__(
        self, run: Run, lifetimes: BlockLifetimes, sources: Sequence[Source], sizes: list[int], thread: str
    ) -> None:
        self._run, self._lifetimes, self._sources, self._sizes = run, lifetimes, sources, sizes
        self._estimate = RunningEstimate(run.blocks, sources, map(run.call, lifetimes.threads[thread]))
        self._read: set[int] = set()
        """The positions that the model reads now."""
        self._first_sizes: dict[int, int] = {}
        """Each block's estimate, before it was corrected."""
        self._first_total = 0
        self._held = dict(NO_TOKENS)
        self._dropped: list[int] = []
        self._unread: set[int] = set()
        self._summaries = 0
        self._baseline: Family | None = None
        """The family of the last reported call, if its count can be compared with the next."""
        self._unrecorded = 0
        self._missing = 0
        """Tokens of logged blocks that the provider did not count. Below zero, it counted a few more."""
        self._fell_at: int | None = None

    def split(self, number: int) -> InputSplit:
        call, change = self._run.call(number), self._lifetimes.step(number)
        self._dropped = []
        new = [position for position in change.entered if position not in self._first_sizes]
        self._first_sizes |= {position: self._sizes[position] for position in new}
        self._remove(change.left)
        self._add(change.entered)
        compacted = self._apply_edits(call)
        summarised = compacted or bool(self._dropped and not call.edits)
        accounted = self._baseline, self._unrecorded, self._missing, self._fell_at
        before, is_telling = self._unrecorded, self._tells_sizes(call)
        if call.usage.input is not None:
            self._fit(number, [at for at in new if is_telling and at in self._read], shrank=bool(change.left))
        estimated, framing = self._estimate.estimate(call)
        by_source = estimated if call.usage.input is None else self._divide(call.usage.input, framing)
        unrecorded, visible = by_source[Source.UNRECORDED], sum(self._held.values()) + sum(framing.values())
        scale = (sum(by_source.values()) - unrecorded) / visible if visible else 0.0
        fresh = sum(self._sizes[position] for position in change.entered if position in self._read)
        resent = round((visible - fresh) * scale) + min(unrecorded, before) if change.previous else 0
        fall = before - self._unrecorded if accounted[0] else 0
        note = self._explain(call, fall, summarised=summarised) if call.usage.input != 0 else None
        if compacted:
            self._baseline = None
        elif not is_telling and (accounted[0] or not call.usage.input):
            self._baseline, self._unrecorded, self._missing, self._fell_at = accounted
        return InputSplit(sum(estimated.values()), by_source, scale, resent, tuple(sorted(self._dropped)), note)

    def _tells_sizes(self, call: Call) -> bool:
        """Tell whether the count is that of the input: not a proxy's zero, nor swollen by a provider's tool."""
        ran_tool = any(block.kind is Kind.OTHER and block.text for block in self._run.output(call))
        return call.usage.input != 0 and (bool(call.usage.others) or not ran_tool)

    def _add(self, positions: Iterable[int]) -> None:
        self._count([position for position in positions if position not in self._unread], 1)

    def _remove(self, positions: list[int]) -> None:
        if positions:
            self._count([position for position in positions if position in self._read], -1)

    def _count(self, positions: list[int], sign: int) -> None:
        self._estimate.change(positions, sign)
        for position in positions:
            self._held[self._sources[position]] += sign * self._sizes[position]
            self._first_total += sign * self._first_sizes[position]
            self._summaries += sign * (self._run.blocks[position].name == COMPACTION)
        self._read.symmetric_difference_update(positions)

    def _drop(self, positions: Iterable[int]) -> None:
        """Stop counting blocks that are still sent, but that the model no longer reads."""
        found = [position for position in dict.fromkeys(positions) if position in self._read]
        self._remove(found)
        self._unread.update(found)
        self._dropped += found

    def _apply_edits(self, call: Call) -> bool:
        """Drop what the provider removed, and tell whether it compacted this very input."""
        compacted = any(edit.kind is EditKind.COMPACTION for edit in call.edits)
        # A compaction can also come after the reply has begun, and then the count is still that of the whole input.
        compacted &= 0 < 2 * (call.usage.input or 0) < sum(self._held.values()) + 2 * self._unrecorded
        if call.edits or self._summaries:
            self._drop(find_removed(self._run, call, compacted_first=compacted))
        if compacted:
            self._baseline = None
        return compacted

    def _fit(self, number: int, new: list[int], *, shrank: bool) -> None:
        """Account for the reported count: with the new blocks' sizes first, and else as unrecorded or missing."""
        call = self._run.call(number)
        family = find_family(call.model, call.dialect)
        comparable = call.fidelity in (Fidelity.EXACT, Fidelity.REBUILT)
        steady, self._baseline = comparable and self._baseline is family, family if comparable else None
        is_whole = call.complete and not self._estimate.opaque and bool(self._read)
        if steady:
            old_turns = max(0, sum(self._held[source] for source in _TURNS) - self._total(new))
            self._missing = min(self._missing, old_turns)
            if shrank or self._dropped:
                # Some of what left may have gone from the count earlier.
                self._missing -= max(0, min(self._gap(call), self._missing))
            self._fit_step(number, new, family, old_turns)
        else:
            self._unrecorded = self._missing = 0
            gap = self._gap(call)
            if (is_whole or gap < 0) and abs(gap) <= max(_FRAMING_ERROR, family.error * self._total(new)):
                self._resize(new, gap)
        gap = self._gap(call)
        allowed = max(_FRAMING_ERROR, family.error * (call.usage.input or 0))
        if gap <= 0:
            unrecorded = max(gap, -self._unrecorded)
        elif is_whole and not self._unrecorded and gap - self._missing <= allowed:
            unrecorded = 0
        else:
            unrecorded = max(0, gap - max(0, self._missing))
        self._unrecorded += unrecorded
        self._missing -= gap - unrecorded

    def _fit_step(self, number: int, new: list[int], family: Family, old_turns: int) -> None:
        """Size the new blocks by the change in the count since the call before."""
        call = self._run.call(number)
        known = self._size_replies(new, family)
        if not self._gap(call):
            return
        self._drop_stripped_reasoning(call, new, family)
        new = [position for position in new if position in self._read]
        self._size_hidden_content(call, new, family)
        guessed = [position for position in new if position not in known]
        given = [position for position in new if self._run.blocks[position].role is not Role.ASSISTANT]
        noise, gap = family.noise * self._total(new), self._gap(call)
        wrapping = max(_FRAMING_ERROR, 2 * family.error * self._total(given))
        if -max(_SMALLEST_FALL, noise) < gap <= noise + wrapping:
            for group in (guessed, new):
                limit = round(family.noise * self._total(group))
                self._resize(group, max(-limit, min(limit, self._gap(call))))
            # A harness wraps results and messages in text of its own, but leaves the model's words as they are.
            self._resize(given or new, max(0, self._gap(call)))
        elif (fall := min(-gap, old_turns - self._missing)) >= max(_SMALLEST_FALL, self._unrecorded / 10):
            self._missing, self._fell_at = self._missing + fall, number

    def _gap(self, call: Call) -> int:
        """Return the part of the reported count that nothing accounts for yet."""
        estimated, framing = self._estimate.estimate(call)
        added = sum(framing.values())
        # After a change of model, the same blocks are longer or shorter in the new tokenizer.
        stretch = (sum(estimated.values()) - added) / self._first_total if self._first_total else 1
        visible = round(sum(self._held.values()) * stretch) + added
        return (call.usage.input or 0) - visible - self._unrecorded + self._missing

    def _find_writer(self, new: list[int]) -> Call | None:
        """Return the call whose reply is among the new blocks."""
        numbers = (self._lifetimes.written_by.get(position) for position in reversed(new))
        return next((self._run.call(number) for number in numbers if number), None)

    def _size_replies(self, new: list[int], family: Family) -> set[int]:
        """Size a reply by the output tokens that were reported for it. Return the blocks whose size is then known."""
        if (writer := self._find_writer(new)) is None:
            return set()
        reply = range(*writer.reply)
        spoken = [position for position in reply if self._run.blocks[position].kind in (Kind.TEXT, Kind.TOOL_CALL)]
        if family.exact and family is not DEFAULT:
            return set(spoken)
        change = (writer.usage.output or 0) - (writer.usage.reasoning or 0) - self._total(spoken)
        is_apart = writer.usage.reasoning is not None or len(spoken) == len(reply)
        # Some logs keep the count from the start of a stream, and in a short reply the framing outweighs the error.
        is_credible = self._total(spoken) >= _SMALLEST_REPLY and abs(change) <= family.noise * self._total(spoken)
        if not (is_apart and is_credible and set(spoken) <= set(new)):
            return set()
        self._resize(spoken, change)
        return set(spoken)

    def _size_hidden_content(self, call: Call, new: list[int], family: Family) -> None:
        """Give the growth to reasoning that the log does not show, then to files, images and the like."""
        blocks, writer = self._run.blocks, self._find_writer(new)
        thoughts = [position for position in new if blocks[position].kind is Kind.REASONING]
        hidden, gap = 0, self._gap(call)
        if writer and writer.usage.reasoning:
            hidden = writer.usage.reasoning - self._total(thoughts)
        elif writer and thoughts:
            hidden = (writer.usage.output or 0) - self._total(range(*writer.reply))
        if thoughts:
            self._resize(thoughts, max(0, min(gap, hidden)))
        elif hidden and gap >= (1 - family.error) * hidden:
            # A signature on a tool call can carry reasoning that no block stands for.
            self._unrecorded += min(gap, hidden)
        self._resize([at for at in new if at not in thoughts and is_opaque(blocks[at])], max(0, self._gap(call)))

    def _drop_stripped_reasoning(self, call: Call, new: list[int], family: Family) -> None:
        """Drop the newest reasoning, or that of all finished turns, if its loss explains a fall."""
        blocks, gap = self._run.blocks, self._gap(call)
        # Reasoning is among the blocks that are opaque.
        if gap >= 0 or not self._estimate.opaque:
            return
        noise = family.noise * self._total(at for at in new if blocks[at].kind is not Kind.REASONING)
        if -gap <= noise:
            return
        options = [[position for position in new if blocks[position].kind is Kind.REASONING]]
        if any(blocks[position].role is Role.USER for position in new):
            options.append([position for position in self._read if blocks[position].kind is Kind.REASONING])
        stripped = min(options, key=lambda option: abs(gap + self._total(option)))
        left = gap + self._total(stripped)
        # Once a thread has been seen to lose its reasoning, that may be only a part of a fall.
        if abs(left) <= max(noise, -gap / 3) or (left < 0 and self._unread):
            self._drop(stripped)

    def _total(self, positions: Iterable[int]) -> int:
        return sum(map(self._sizes.__getitem__, positions))

    def _resize(self, positions: list[int], change: int) -> None:
        """Spread a change over blocks in proportion to their sizes. A deferred schema stays at zero."""
        if not (change and positions):
            return
        blocks = self._run.blocks
        sizes = {at: self._sizes[at] for at in positions if self._sizes[at] or blocks[at].kind is not Kind.TOOL_SCHEMA}
        for position, size in apportion(sizes, max(0, sum(sizes.values()) + change)).items():
            self._held[self._sources[position]] += size - self._sizes[position]
            self._sizes[position] = size

    def _divide(self, reported: int, framing: Mapping[Source, int]) -> dict[Source, int]:
        """Split the reported count. What went missing is taken from the turns, where they can spare it."""
        visible = {source: tokens + framing.get(source, 0) for source, tokens in self._held.items()}
        counted = reported - self._unrecorded
        turns = {source: visible[source] for source in _TURNS}
        left = counted - sum(visible.values()) + sum(turns.values())
        if self._fell_at and self._missing > 0 and left >= 0 and any(turns.values()):
            visible |= apportion(turns, left)
        elif any(visible.values()) and sum(visible.values()) != counted:
            visible |= apportion({source: tokens for source, tokens in visible.items() if tokens}, counted)
        return visible | {Source.UNRECORDED: reported - sum(visible.values())}

    def _explain(self, call: Call, unrecorded_fall: int, *, summarised: bool) -> str | None:
        """Say why the model read less than the log shows, or less than before."""
        notes = [
            f"The provider cleared {f'{edit.tokens:,} tokens of ' if edit.tokens else ''}{_CLEARED[edit.kind]}."
            for edit in call.edits
            if edit.kind in _CLEARED
        ]
        if summarised:
            notes.append("The provider replaced the earlier turns with a summary.")
        elif self._dropped and not notes:
            notes.append(f"The count shows that {self._total(self._dropped):,} tokens of reasoning were left out.")
        if self._missing < _SMALLEST_FALL:
            self._fell_at = None
        elif self._fell_at and call.usage.input is not None:
            cause = "the provider's context management" if call.may_be_edited else "the agent or the provider"
            notes.append(
                f"About {self._missing:,} tokens of the turns shown here were not counted. The count fell at call "
                f"{self._fell_at} and the log does not say what went: {cause} probably cleared older ones."
            )
        if unrecorded_fall >= _SMALLEST_FALL and not notes:
            notes.append(
                f"The count fell by {unrecorded_fall:,} tokens more than the logged turns account for, "
                "so a part of the input that the log does not show became smaller."
            )
        return " ".join(notes) or None


def apportion(weights: Mapping[_Key, int], total: int) -> dict[_Key, int]:
    """Share a total out in whole numbers, in proportion to the weights, or equally if they are all zero."""
    if len(weights) == 1:
        return dict.fromkeys(weights, total)
    running = list(accumulate(weights.values() if any(weights.values()) else [1] * len(weights), initial=0))
    shares = (end * total // running[-1] - start * total // running[-1] for start, end in pairwise(running))
    return dict(zip(weights, shares, strict=True))
