"""Whether the agent, naming a value that the conversation has replaced, acts on it."""

from __future__ import annotations

from collections.abc import Sequence

from bloatscope.analysis.facts.naming import undoes
from bloatscope.analysis.facts.speech import cues, roles
from bloatscope.analysis.facts.speech.slots import Slot, Slots, outlasts_task
from bloatscope.analysis.facts.speech.turns import Mention, Stance, Turn
from bloatscope.analysis.facts.values.model import ValueKind

_INTRODUCTION = 100
_SMALL = 12
_EARLIER_TURNS = 60


def note_if_replaced(slots: Slots, mention: Mention, turns: Sequence[Turn]) -> bool:
    """Whether the mention is of a replaced value. One that acts on it is noted as a stale use."""
    for slot in slots.like(mention.value):
        old = next((held for held in slot.values[-2:-6:-1] if held.matches(mention.value)), None)
        if old and slot.admits(mention) and (slot.settled is None or outlasts_task(slot)):
            if slot.current.firm and _acts_on(mention, slot, turns):
                old.stale.append(mention)
            return True
    return False


def _acts_on(mention: Mention, slot: Slot, turns: Sequence[Turn]) -> bool:
    turn = mention.turn
    if turn.use and undoes(turn.use.tool) and slot.value.sort is not ValueKind.CODE:
        return False
    if any(slot.current.matches(other.value) is not False for other in turn.mentions if other.start != mention.start):
        return False
    if mention.field:
        if not _could_be_passed(mention, slot, turns):
            return False
        return not cues.PAST.search(mention.field) and not undoes(mention.field)
    if turn.use and not turn.use.action.writes:
        return False
    # A value on a line of its own belongs to the sentence that introduces it.
    introduced = not mention.lead.strip(" *-")
    lead = turn.lower[max(0, mention.start - _INTRODUCTION) : mention.start] if introduced else mention.lead
    discussed = cues.discusses(lead, mention.tail) or turn.says(cues.REFUSAL)
    return mention.stance is Stance.STATED and not discussed


def _could_be_passed(argument: Mention, slot: Slot, turns: Sequence[Turn]) -> bool:
    """An agent that has used the new id may still have business with the old. A small bare number may be anything."""
    if slot.value.sort is ValueKind.CODE:
        calls = (turn for turn in turns[max(0, argument.turn.index - _EARLIER_TURNS) : argument.turn.index] if turn.use)
        return not any(slot.current.matches(other.value) for turn in calls for other in turn.mentions)
    if slot.value.sort is ValueKind.NUMBER and not slot.value.units and argument.value.parts <= _SMALL:
        return not slot.topic().isdisjoint(roles.stems(argument.field.split()))
    return True
