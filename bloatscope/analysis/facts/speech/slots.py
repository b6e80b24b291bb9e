"""A slot is one thing that a conversation gives a value to, such as the delivery date."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from bloatscope.analysis.facts.lazy import lazy
from bloatscope.analysis.facts.model import Origin
from bloatscope.analysis.facts.speech import roles
from bloatscope.analysis.facts.speech.conversation import field_units
from bloatscope.analysis.facts.speech.turns import Mention, Speaker
from bloatscope.analysis.facts.values.model import CONTACTS, MONEY, PERCENT, WORDS, Value, ValueKind, comparable, same
from bloatscope.text.marks import Mark

_MOST_LIVE = 10
_HEAD_START = 200
"""In turns: a slot that has changed is kept this much longer, for the sake of stale uses."""
_MOST_READ = 6
_SPELT_ONE_WAY = (ValueKind.CODE, ValueKind.NUMBER, ValueKind.EMAIL)


@dataclass(eq=False)
class Held:
    """One value of a slot, with every mention of it."""

    mentions: list[Mention]
    spellings: list[Value]
    firm: bool = True
    """The wording says that it replaces the value before it; otherwise only what followed suggests so."""
    reverts: Mark | None = None
    """The words that brought an earlier value back without naming it."""
    stale: list[Mention] = field(default_factory=list)

    def matches(self, value: Value) -> bool | None:
        if len(self.spellings) == 1:
            return same(self.spellings[0], value)
        verdicts = [same(spelling, value) for spelling in self.spellings]
        if False in verdicts and value.sort is not ValueKind.NAME:
            return False
        return True if True in verdicts else None if None in verdicts else False

    @lazy
    def clues(self) -> set[str]:
        """A text that names the value most likely holds one of these, which are far quicker to look for."""
        clues = {mention.text.lower().split(",")[0][:12] for mention in self.mentions[:_MOST_READ]}
        sort, parts, _ = self.spellings[0]
        if sort is ValueKind.DATE:
            return clues | {str(parts.day or "day")}
        if sort is ValueKind.TIME:
            return clues | {str(parts[0] // 60 or 12), str(parts[0] // 60 + 12)}
        if sort is ValueKind.NUMBER:
            return clues | {str(int(parts))[-3:], str(int(parts // 1000)) + "k"}
        return clues | {parts[-2:] if isinstance(parts, str) and sort is ValueKind.PHONE else _opening(parts)}

    def add(self, mention: Mention) -> None:
        self.mentions.append(mention)
        if mention.value not in self.spellings and len(self.spellings) < _MOST_READ:
            self.spellings.append(mention.value)


class Slot:
    def __init__(self, mention: Mention, *repeats: Mention) -> None:
        self.current = Held([mention], [mention.value])
        self.values = [self.current]
        for repeat in repeats:
            self.current.add(repeat)
        self.origin = Origin.CORRECTION
        self.settled: int | None = None
        """The turn at which a write that worked used its current value."""

    @property
    def value(self) -> Value:
        if (first := self.values[0].spellings[0]).units or first.sort is not ValueKind.NUMBER:
            return first
        spellings = (spelling for held in self.values[:2] for spelling in held.spellings)
        return next((spelling for spelling in spellings if spelling.units), first)

    @property
    def last_turn(self) -> int:
        return self.current.mentions[-1].turn.index

    @property
    def mentions(self) -> list[Mention]:
        """Enough of them to tell what it is about."""
        return [mention for held in (*self.values[:1], *self.values[1:][-2:]) for mention in held.mentions[:_MOST_READ]]

    @property
    def tags(self) -> roles.Tags:
        """An argument's name is the surest sign, and then what was said first."""
        mentions = self.mentions
        if len(mentions) == 1:
            return mentions[0].tags
        mentions = [*reversed(mentions), *(mention for mention in mentions if mention.field)]
        return {contrast: side for mention in mentions for contrast, side in mention.tags.items()}

    @property
    def arguments(self) -> list[Mention]:
        return [mention for mention in self.mentions if mention.field]

    @property
    def from_user(self) -> bool:
        return any(mention.turn.speaker is Speaker.USER for mention in self.mentions)

    def topic(self, *, near: bool = False) -> set[str]:
        """The stems of the words in its sentences, or only in its clauses."""
        return set().union(*(mention.clause_stems if near else mention.sentence_stems for mention in self.mentions))

    def admits(self, mention: Mention) -> bool:
        """The mention could be of this slot."""
        if not (comparable(self.value, mention.value) or same(self.value, mention.value)):
            return False
        if mention.value.sort is ValueKind.NUMBER and mention.field and not self._counts_what(mention):
            return False
        if not mention.tags and (mention.value.sort is not ValueKind.DATE or not mention.before.strip()):
            return True
        return not roles.conflict(self.tags, mention.tags)

    def change(self, mention: Mention, *, firm: bool) -> None:
        self.hold(Held([mention], [mention.value], firm))

    def hold(self, held: Held) -> None:
        self.current, self.settled = held, None
        self.values.append(held)

    def _counts_what(self, argument: Mention) -> bool:
        """Small numbers recur by chance, so the argument's name has to fit."""
        units = self.value.units
        named = field_units(argument.field)
        if not units or argument.value.parts > 12 or units & {MONEY, PERCENT}:
            return True
        if named & {"quantity", "qty", "count", "size", "amount"}:
            return True
        return any(unit.startswith(word) or word.startswith(unit) for unit in units for word in named if len(word) > 2)


class Slots:
    """Only the latest few of each sort are compared, which keeps a long run linear."""

    def __init__(self) -> None:
        self._live: dict[ValueKind, list[Slot]] = defaultdict(list)

    def open(self, mention: Mention) -> Slot:
        slot = Slot(mention)
        self.keep(slot)
        return slot

    def keep(self, slot: Slot) -> None:
        live = self._live[_shelf(slot.value)]
        live.append(slot)
        if len(live) > _MOST_LIVE:
            live.remove(min(live, key=lambda other: other.last_turn + _HEAD_START * (len(other.values) > 1)))

    def close(self, slot: Slot) -> None:
        for live in self._live.values():
            if slot in live:
                live.remove(slot)

    def like(self, value: Value) -> Iterator[Slot]:
        """The newest first."""
        return reversed(self._live[_shelf(value)])

    def holding(self, mention: Mention) -> Slot | None:
        """The slot whose current value this mention repeats."""
        value = mention.value
        slots: Iterable[Slot] = self.like(value)
        if value.sort in _SPELT_ONE_WAY:
            slots = [slot for slot in slots if slot.current.spellings[0].parts == value.parts]
        found = [slot for slot in slots if slot.current.matches(value) and slot.admits(mention)]
        if len(found) > 1:
            found.sort(key=lambda slot: (slot.settled is not None, -roles.agreement(slot.tags, mention.tags)))
        return found[0] if found else None


def outlasts_task(slot: Slot) -> bool:
    """An address said again is the same fact. A date said again after the booking may be of the next booking."""
    return slot.value.sort in (*CONTACTS, ValueKind.CODE)


def _opening(parts: str | tuple[str, ...]) -> str:
    return parts if isinstance(parts, str) else parts[0]


def _shelf(value: Value) -> ValueKind:
    return ValueKind.NAME if value.sort in WORDS else value.sort
