"""Whether the agent, naming a value that the conversation has replaced, acts on it."""

from __future__ import annotations

from bloatscope.facts.speech import cues
from bloatscope.facts.speech.slots import Slot, Slots, outlasts_task
from bloatscope.facts.speech.turns import Mention, Stance

_INTRODUCTION = 100


def note_if_replaced(slots: Slots, mention: Mention) -> bool:
    """Whether the mention is of a replaced value. One that acts on it is noted as a stale use."""
    for slot in slots.like(mention.value):
        old = next((held for held in slot.values[-2:-6:-1] if held.matches(mention.value)), None)
        if old and slot.admits(mention) and (slot.settled is None or outlasts_task(slot)):
            if slot.current.firm and _acts_on(mention, slot):
                old.stale.append(mention)
            return True
    return False


def _acts_on(mention: Mention, slot: Slot) -> bool:
    turn = mention.turn
    if any(slot.current.matches(other.value) is not False for other in turn.mentions if other.start != mention.start):
        return False
    if mention.field:
        return not cues.PAST.search(mention.field) and not mention.field.startswith(("cancel", "remove"))
    if turn.use and not turn.use.action.writes:
        return False
    # A value on a line of its own belongs to the sentence that introduces it.
    introduced = not mention.lead.strip(" *-")
    lead = turn.lower[max(0, mention.start - _INTRODUCTION) : mention.start] if introduced else mention.lead
    wording = f"{lead} {mention.tail}"
    discussed = cues.CONTRAST.search(wording) or cues.PAST.search(wording) or turn.says(cues.REFUSAL)
    return mention.stance is Stance.STATED and not discussed
