"""Weighs for or against a pair what an agent's log shows and the short training cases could not teach."""

from __future__ import annotations

import math
import re

from bloatscope.analysis.facts.files import handles_files
from bloatscope.analysis.facts.language.arguments import Arguments
from bloatscope.analysis.facts.language.conversation import Conversation, ValuePlace
from bloatscope.analysis.facts.language.passages import Speaker
from bloatscope.analysis.facts.naming import ToolKind, classify_tool, find_id_kind, recalls, stem_all
from bloatscope.analysis.facts.spellings import BlockSearch, ValuePattern
from bloatscope.analysis.facts.tense import find_sentence
from bloatscope.analysis.facts.values.lexicon import list_content_words
from bloatscope.analysis.facts.values.model import CONTACTS, ValueKind, are_comparable
from bloatscope.analysis.facts.values.scanner import to_lower
from bloatscope.text.terms import Terms
from ingest.model import Role

_LONGEST_REMARK = 160
_LONGEST_REPLY = 300
_LONGEST_NOTICE = 400
_LONGEST_BRIEF = 1500
_WORD = re.compile(r"[^\W_]+")
_ID = re.compile(r"#?(?=[\w-]*\d)[\w-]{5,}")


class Doubts:
    def __init__(self, conversation: Conversation, arguments: Arguments) -> None:
        self._arguments = arguments
        self._conversation, self._thread = conversation, conversation.thread
        blocks = self._thread.blocks
        replies = (it.source.position for it in conversation.passages if it.source.speaker is Speaker.ASSISTANT)
        self._first_summary = next((at for at in replies if len(blocks[at].text) > _LONGEST_REPLY), len(blocks))
        self._uses = {use.result: use for use in self._thread.uses}
        self._results = BlockSearch(self._thread, Role.TOOL)

    def measure(self, old: ValuePlace, new: ValuePlace) -> float:
        """Return the log odds to take off the pair's score. They are negative where the two plainly share a subject."""
        if not self._could_announce(old, new) or self._are_two_sources(old, new) or self._belongs_to_a_record(old, new):
            return math.inf
        old_size, new_size = (len(self._thread.blocks[place.mark.position].text) for place in (old, new))
        one, other = old.mention.value, new.mention.value
        sorts = {value.sort for value in (one, other) if value}
        words, other_words = (set(_WORD.findall(place.mention.text.lower())) for place in (old, new))
        doubt, subject = 0.0, self._stem_subject(new)
        if old.mark.position == new.mark.position:
            doubt -= 2 * min(2, len(subject & self._stem_subject(old)))
        elif len(sorts) == 1 and one and other and one.sort in CONTACTS:
            # People have one address or number, unless the words before the second say whose or what it is.
            doubt -= 1.5 * (subject <= self._stem_subject(old) | stem_all(one.sort.value.split()))
        if new.speaker.speaks:
            # A long message mentions many values, and changes few.
            doubt += min(2.5, 1.5 * math.log2(max(1, new_size / _LONGEST_REMARK)))
            # What is said in a chat seldom changes a long policy, or an instruction about something else.
            doubt += 4 * (not old.speaker.speaks and old_size > _LONGEST_BRIEF)
            doubt += 2 * (old.speaker is Speaker.SYSTEM and subject.isdisjoint(self._stem_subject(old)))
            # One request made twice in the same words, about two names or ids, is two tasks.
            doubt += 4 * (sorts <= {ValueKind.CODE} and self._cut_out(old) == self._cut_out(new) != "")
        # Among an agent's long summaries of records and code, far more values stand side by side than in a chat.
        doubt += 2.9 * (self._first_summary < new.mark.position)
        passed = self._arguments.find_last(old.mention, new.mark.position)
        if passed and passed.use.succeeded and find_id_kind(passed.field) is not None:
            # An id that a tool accepted names something real, and the next id is more often the next task.
            doubt += 2.5 * ((passed.use.result or 0) < new.mark.position)
        if one and other and not are_comparable(one, other) and sorts & {ValueKind.CODE, ValueKind.EMAIL}:
            doubt += 2 if sorts <= {ValueKind.CODE, ValueKind.NUMBER} else 5
        doubt += 1.0 * ((one is None) != (other is None))
        # An agent that thinks aloud swaps one plain word for another all the time.
        doubt += 1.5 * (new.speaker is Speaker.ASSISTANT and other is None and new.mention.text.islower())
        return doubt + 2.5 * (words <= other_words or other_words <= words)

    def _stem_subject(self, place: ValuePlace) -> Terms:
        """Return the stems of the words that lead up to a value in its sentence, without verbs such as send."""
        text = to_lower(self._conversation.passages[place.passage].source.text)
        said = list_content_words(find_sentence(text, place.mention.start, place.mention.end)[0])
        return stem_all(word for word in said if classify_tool(word) is ToolKind.UNKNOWN)

    def _cut_out(self, place: ValuePlace) -> str:
        text = self._conversation.passages[place.passage].source.text
        return (text[: place.mention.start] + text[place.mention.end :]).strip(" .")

    def _could_announce(self, old: ValuePlace, new: ValuePlace) -> bool:
        """Tell whether a result could be a list of memories or a notice. Articles and listings announce no change."""
        if new.speaker is not Speaker.SOURCE:
            return True
        at, use = new.mark.position, self._uses.get(new.mark.position)
        if old.mark.position == at:
            return use is None or recalls(use.tool)
        one, other, text = old.mention.value, new.mention.value, self._thread.blocks[at].text
        alike = one is not None and other is not None and are_comparable(one, other)
        return alike and len(text) <= _LONGEST_NOTICE and not (use and (use.failed or handles_files(use)))

    def _are_two_sources(self, old: ValuePlace, new: ValuePlace) -> bool:
        """Tell whether two texts arrived together, or from one tool. Only their titles or ids can tie those."""
        first, second = old.mark.position, new.mark.position
        if old.speaker.speaks or new.speaker.speaks or first == second:
            return False
        calls = {self._conversation.passages[place.passage].source.call for place in (old, new)}
        tool = self._thread.ledger.tool(first)
        return (
            len(calls) == 1
            or self._is_resent(old, new)
            or (tool is not None and tool == self._thread.ledger.tool(second))
        )

    def _is_resent(self, old: ValuePlace, new: ValuePlace) -> bool:
        """Tell whether the new text took the old one's place in the input, as rewritten instructions do."""
        return not self._thread.ledger.lifetimes.together(old.mark.position, new.mark.position)

    def _belongs_to_a_record(self, old: ValuePlace, new: ValuePlace) -> bool:
        """Tell whether a tool's record holds the old value, as an id or as a figure that the user never gave.

        Turning to another record replaces nothing, and a record changes only when a tool says so.
        """
        value, first = old.mention.value, self._conversation.places[old.identity]
        if not (is_id := bool(_ID.fullmatch(old.mention.text)) and (value is None or value.sort is ValueKind.CODE)):
            given = first.speaker is Speaker.USER or first.speaker is Speaker.SYSTEM
            if given or value is None or value.sort in CONTACTS or not ValuePattern(old.mention.text).distinctive:
                return False
        until = (new if is_id else first).mark.position
        return any(
            at not in self._thread.ledger.failed and self._thread.fields(at).value is not None
            for at, _ in self._results.find(ValuePattern(old.mention.text.lstrip("#")), -1, until - 1)
        )
