"""Chains single changes into the history of each thing, in the order in which calls could have known them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from bloatscope.analysis.facts.language.conversation import Conversation, ValuePlace
from bloatscope.analysis.facts.language.decisions import Decision
from bloatscope.analysis.facts.language.passages import Speaker
from bloatscope.analysis.facts.values.model import ValueKind, are_comparable

_SMALL = 100


@dataclass(slots=True)
class SpokenValue:
    places: list[ValuePlace]
    """The first is where it arrived."""
    known_at: int = 0
    withdrawn_at: int | None = None
    certain: bool = True


@dataclass(slots=True)
class Slot:
    """One thing, with the values that it had in turn."""

    values: list[SpokenValue] = field(default_factory=list)


class Tracker:
    def __init__(self, conversation: Conversation) -> None:
        self.slots: list[Slot] = []
        self._holder: dict[int, tuple[Slot, int]] = {}
        """For each value, the slot that last had it, and at which step."""
        self._unclaimed: dict[int, list[ValuePlace]] = defaultdict(list)
        for place in reversed(conversation.places):
            self._unclaimed[place.identity].append(place)

    def follow(self, decisions: Iterator[Decision]) -> list[Slot]:
        for decision in sorted(decisions, key=lambda it: (it.known_at, it.new.passage, -it.score)):
            self._apply(decision)
        return self.slots

    def _apply(self, decision: Decision) -> None:
        old, new = decision.old, decision.new
        slot, step = self._holder.get(old.identity, (None, 0))
        if slot and (refused := slot.values[-1].withdrawn_at) and refused <= decision.known_at:
            slot = None
        elif slot and step < len(slot.values) - 1:
            # The old value is replaced already, unless it has since been said of something else.
            replaced = slot.values[step + 1].places[0]
            if old.turn <= replaced.turn + 1 or new.identity == slot.values[-1].places[0].identity:
                return
            slot = None
        elif slot:
            # An assistant that says an earlier value again has slipped, and has not changed it back.
            slipped = new.speaker is not Speaker.USER and self._holder.get(new.identity, (None, 0))[0] is slot
            if slipped or new.passage < slot.values[-1].places[0].passage + (old.passage != new.passage):
                return
        places = self._claim_places(decision)
        if slot:
            arrival = slot.values[-1].places[0]
            slot.values[-1].places += [place for place in places if place.index > arrival.index]
        else:
            slot = Slot([SpokenValue(places)])
            self.slots.append(slot)
            self._holder[old.identity] = slot, 0
        slot.values.append(SpokenValue([new], decision.known_at, decision.withdrawn_at, decision.certain))
        self._holder[new.identity] = slot, len(slot.values) - 1

    def _claim_places(self, decision: Decision) -> list[ValuePlace]:
        """Return the places where the old value stands for this fact. Its own correction only quotes it."""
        old, waiting = decision.old, self._unclaimed[decision.old.identity]
        claimed = {old.index: old}
        while waiting and waiting[-1].mark.position < decision.new.mark.position:
            place = waiting.pop()
            if place.speaker.speaks and place.index not in decision.doubted and _means_the_same(place, old):
                claimed[place.index] = place
        return [claimed[index] for index in sorted(claimed)]


def _means_the_same(place: ValuePlace, old: ValuePlace) -> bool:
    """A small number is said of many things, so it must count the same thing, or be a prompt answer."""
    one, other = place.mention.value, old.mention.value
    if one is None or other is None or one.sort is not ValueKind.NUMBER:
        return True
    if one.units and other.units:
        return are_comparable(one, other)
    return one.parts >= _SMALL or abs(place.turn - old.turn) == 1 or place.mention.after == old.mention.after
