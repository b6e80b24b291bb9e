"""Values that the user or the assistant corrected, in their own words or by asking again."""

from __future__ import annotations

from bloatscope.analysis.facts.model import StaleUse
from bloatscope.analysis.facts.speech.conversation import turns_of
from bloatscope.analysis.facts.speech.keys import key_of
from bloatscope.analysis.facts.speech.slots import Slot
from bloatscope.analysis.facts.speech.tracking import Tracker
from bloatscope.analysis.facts.thread import Thread
from bloatscope.analysis.facts.timeline import Reading, Timeline


def spoken_timelines(thread: Thread) -> list[Timeline]:
    turns = turns_of(thread)
    timelines = [_timeline(thread, slot) for slot in Tracker(thread, turns).run()]
    # Turns and mentions refer to each other, and a load would spend a twentieth of its time collecting them.
    for turn in turns:
        vars(turn).clear()
    return timelines


def _timeline(thread: Thread, slot: Slot) -> Timeline:
    timeline = Timeline(key_of(slot), slot.origin)
    written_by = thread.ledger.carry.written_by
    for index, held in enumerate(slot.values):
        first = held.mentions[0]
        identity = next(at for at, other in enumerate(slot.values) if at == index or other.matches(first.value))
        marks = [held.reverts or first.mark, *(mention.mark for mention in held.mentions[1:])]
        replies = [mention for mention in held.stale if mention.turn.position in written_by]
        stale = [StaleUse(written_by[mention.turn.position], mention.mark) for mention in replies]
        timeline.readings.append(Reading(first.text, identity, marks, stale))
    return timeline
