"""A notice from a tool, such as a policy update, that changes a value in the instructions or in a document."""

from __future__ import annotations

import re
from collections.abc import Iterator

from bloatscope.analysis.facts.files import handles_files
from bloatscope.analysis.facts.model import Origin
from bloatscope.analysis.facts.speech import roles
from bloatscope.analysis.facts.speech.sources import Sources
from bloatscope.analysis.facts.speech.turns import Speaker, Stance, Turn
from bloatscope.analysis.facts.thread import Thread
from bloatscope.analysis.facts.timeline import Reading, Timeline
from bloatscope.analysis.facts.values.model import ValueKind
from bloatscope.analysis.facts.values.scanner import COMMON_CHOICES

_HEADING = re.compile(
    r"[^\n.:{\[]{0,50}?\b(?:notice|memo|announcement|bulletin|amendment|addendum|(?:policy|price|rate|rule)s? "
    r"(?:update|change)s?|(?:update|change)s? to)\b[^\n:]{0,60}[:\n]",
    re.IGNORECASE,
)
_LONGEST = 1200


def notice_timelines(thread: Thread) -> Iterator[Timeline]:
    sources = Sources(thread)
    for use in thread.uses:
        if use.result is None or len(text := thread.blocks[use.result].text) > _LONGEST:
            continue
        if not (heading := _HEADING.match(text)) or handles_files(use):
            continue
        turn = Turn(0, use.result, Speaker.SOURCE, text, COMMON_CHOICES)
        turn.notice = turn.announces
        for new in turn.mentions if turn.notice else ():
            if new.start < heading.end() or new.value.sort is ValueKind.DATE or new.stance is not Stance.STATED:
                continue
            if old := sources.replaced_by(new):
                label = " ".join(new.subject[-2:] or list(roles.content(new.before))[:2]) or new.value.sort.value
                readings = [Reading(old[0].text, 0, [place.mark for place in old]), Reading(new.text, 1, [new.mark])]
                yield Timeline(label, Origin.DOCUMENT, readings, label=label)
