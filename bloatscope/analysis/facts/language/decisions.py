"""Decides which new values replace old ones. The scout proposes passages, and the reader reads those."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bloatscope.analysis.facts.language.excerpts import Conversation
from bloatscope.analysis.facts.language.guards import Guards
from bloatscope.analysis.facts.language.leads import Lead, find_leads
from bloatscope.analysis.facts.language.links import Link, find_links
from bloatscope.analysis.facts.language.model import LanguageModel

# The bars rise with the number of passages that came before: in a long run, reading costs more, and more leads are
# false. They were chosen on the cases that training leaves out.
_PASSAGES = (6, 25, 50)
_LEAST_LEAD = (-6.0, -3.5, -1.0)
"""The scout's log odds from which a lead is read."""
_LEAST_CHANCE = (0.6, 0.75, 0.9)
"""The reader's chance from which a change counts as the new value arrives."""
_WORTH_A_SECOND_LOOK = 0.25
"""How far a change may fall short and still be read again with its answer."""
_CONFIRMED, _REFUSED = 0.9, 0.5


class Decision(NamedTuple):
    link: Link
    known_at: int
    withdrawn_at: int | None
    certain: bool
    """It has at most half the doubt that a change may have."""


def decide(conversation: Conversation, model: LanguageModel, guards: Guards) -> Iterator[Decision]:
    """Yield each change. An answer counts only from the call that was sent it."""
    passages = conversation.passages

    def read(chosen: tuple[int, ...]) -> Iterator[Link]:
        excerpt = conversation.cut_excerpt(chosen)
        return find_links(passages, excerpt, *model.read(excerpt))

    chosen: tuple[int, ...] = ()
    for lead in find_leads(passages, model.sum_up(passages), min(_LEAST_LEAD)):
        if lead.score < np.interp(lead.new, _PASSAGES, _LEAST_LEAD) or (lead.new in chosen and lead.olds[0] in chosen):
            continue
        if not (olds := [at for at in lead.olds if guards.allow_passages(passages[at], passages[lead.new])]):
            continue
        call = passages[lead.new].call
        chosen = conversation.choose_passages(lead._replace(olds=olds), call)
        for link in read(chosen):
            least = _find_least_chance(link)
            if link.chance < least - _WORTH_A_SECOND_LOOK or link.new.passage.call != call or not guards.allow(link):
                continue
            answer, later, again = conversation.find_answer(link.new.at), None, link
            if answer is not None and passages[answer].call > call:
                later = passages[answer].call
                found = read(conversation.choose_passages(Lead(link.new.at, [link.old.at], 0), later))
                again = next((it for it in found if it.old.mark.overlaps(link.old.mark)), link._replace(chance=0))
            if link.chance >= least:
                refused = _is_refused(link, again)
                # Where the answer casts doubt on a change of mere words, there mostly was none.
                certain = link.chance >= (1 + least) / 2 and not (refused and link.old.value is None)
                yield Decision(link, call, later if refused else None, certain)
            elif later and again.chance >= _CONFIRMED:
                yield Decision(link._replace(chance=again.chance), later, None, certain=False)


def _find_least_chance(link: Link) -> float:
    """Two contact details are seldom a near miss, however long the run."""
    return float(np.interp(0 if link.joins_contacts else link.new.at, _PASSAGES, _LEAST_CHANCE))


def _is_refused(link: Link, again: Link) -> bool:
    """Tell whether the answer makes the change unlikely, or five times as doubtful and no longer sure."""
    return again.chance < _REFUSED or 1 - again.chance > max(1 - _CONFIRMED, 5 * (1 - link.chance))
