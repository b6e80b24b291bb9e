"""The language pass: values that people, the agent or a notice replaced in words, in any language.

A tagger marks possible values, each is paired with the earlier ones most like it, and a small network scores the pairs.
"""

from __future__ import annotations

from functools import partial

from bloatscope.analysis.facts.language.arguments import Arguments
from bloatscope.analysis.facts.language.conversation import Conversation
from bloatscope.analysis.facts.language.decisions import decide
from bloatscope.analysis.facts.language.doubts import Doubts
from bloatscope.analysis.facts.language.keys import name_fact
from bloatscope.analysis.facts.language.model import load_model
from bloatscope.analysis.facts.language.pairs import propose_pairs
from bloatscope.analysis.facts.language.tracking import Slot, Tracker
from bloatscope.analysis.facts.model import Origin
from bloatscope.analysis.facts.thread import Thread
from bloatscope.analysis.facts.timeline import Reading, Timeline


def find_spoken_timelines(thread: Thread) -> list[Timeline]:
    model = load_model()
    conversation, arguments = Conversation(thread, model.parse), Arguments(thread)
    if not conversation.places or not len((pairs := propose_pairs(conversation, arguments)).rows):
        return []
    scores, verify = model.score_pairs(conversation, pairs), partial(model.verify, conversation, pairs)
    decisions = decide(conversation, pairs, scores, verify, Doubts(conversation, arguments))
    return [_make_timeline(conversation, arguments, slot) for slot in Tracker(conversation).follow(decisions)]


def _make_timeline(conversation: Conversation, arguments: Arguments, slot: Slot) -> Timeline:
    readings = [
        Reading(
            value.places[0].mention.text,
            value.places[0].identity,
            [place.mark for place in value.places],
            known_at=value.known_at,
            withdrawn_at=value.withdrawn_at,
            certain=value.certain,
        )
        for value in slot.values
    ]
    old, new = (value.places[0] for value in slot.values[:2])
    return Timeline(name_fact(conversation, arguments, old, new), Origin.CORRECTION, readings)
