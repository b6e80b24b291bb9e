"""Rules out the changes that the log's structure contradicts. The reader sees only words."""

from __future__ import annotations

import re
from bisect import bisect_left

from bloatscope.analysis.facts.files import handles_files
from bloatscope.analysis.facts.language.arguments import Arguments
from bloatscope.analysis.facts.language.links import Link, Mention
from bloatscope.analysis.facts.language.passages import Passage, Speaker, scan_passage
from bloatscope.analysis.facts.naming import find_id_kind, names_whole
from bloatscope.analysis.facts.repeats import RepeatFinder
from bloatscope.analysis.facts.spellings import ValuePattern
from bloatscope.analysis.facts.values.model import CONTACTS, WORDS, ValueKind, are_comparable

_SHORTEST_STEM = 6
_LONGEST_REMARK = 300
_LONGEST_NOTICE = 600
_LONGEST_BRIEF = 1500
_PLAIN = 0.97
"""The chance that it takes to overrule the weaker of these checks."""
_WORD = re.compile(r"\w+(?:[.,:@/-]\w+)*")
_ID = re.compile(r"(?:\w+ )?#?((?=[\w-]*\d)[\w-]{5,})")


class Guards:
    def __init__(self, finder: RepeatFinder, arguments: Arguments) -> None:
        thread = finder.thread
        self._thread, self._arguments = thread, arguments
        self._uses = {use.result: use for use in thread.uses}
        self._look_ups = sorted(use.result or 0 for use in thread.uses if not use.action.writes)
        self._results, self._asks = finder.results, finder.asks

    def allow(self, link: Link) -> bool:
        passages = link.old.passage, link.new.passage
        if not (link.new.passage.may_replace and self.allow_passages(*passages)):
            return False
        if not _are_of_one_kind(link) and self._needs_a_kind(link):
            return False
        checks = _is_of_another_shape, _says_more_exactly, self._were_listed, self._is_next_task, self._is_of_a_record
        return not any(check(link) for check in checks)

    def allow_passages(self, old: Passage, new: Passage) -> bool:
        if old.position == new.position:
            return old.dated
        if self._is_long_brief(old) and _list_kinds(old).isdisjoint(_list_kinds(new)):
            return False
        if new.speaker.speaks:
            return True
        return (new.speaker is Speaker.SYSTEM or self._is_a_notice(new)) and not self._are_two_sources(old, new)

    def _needs_a_kind(self, link: Link) -> bool:
        """Policies, long messages and tool results hold so many words that the reader errs there on mere words."""
        new = link.new.passage
        if self._is_long_brief(link.old.passage) or (new.speaker is Speaker.SOURCE and link.chance < _PLAIN):
            return not new.dated
        return new.speaker.speaks and len(self._thread.blocks[new.position].text) > _LONGEST_REMARK

    def _were_listed(self, link: Link) -> bool:
        """Picking one of the values that stood side by side replaces none of the others."""
        old = link.old.passage
        offered = Speaker.ASSISTANT in (old.speaker, link.new.passage.speaker)
        return offered and names_whole(self._thread.blocks[old.position].text, link.new.text)

    def _is_long_brief(self, passage: Passage) -> bool:
        long = len(self._thread.blocks[passage.position].text) > _LONGEST_BRIEF
        return long and not passage.speaker.speaks and not passage.dated

    def _is_a_notice(self, passage: Passage) -> bool:
        """Articles, listings, errors and files announce no change."""
        use = self._uses.get(passage.position)
        short = len(self._thread.blocks[passage.position].text) <= _LONGEST_NOTICE
        return short and not (use and (use.failed or handles_files(use)))

    def _are_two_sources(self, old: Passage, new: Passage) -> bool:
        """Tell whether two texts arrived together, from one tool, or in each other's place.

        Only their titles or ids can tie those, and other detectors compare them.
        """
        ledger = self._thread.ledger
        tool = ledger.tool(old.position)
        one_tool = tool is not None and tool == ledger.tool(new.position)
        resent = not ledger.lifetimes.together(old.position, new.position)
        return not old.speaker.speaks and (old.call == new.call or one_tool or resent)

    def _is_next_task(self, link: Link) -> bool:
        """Tell whether the old name or id was a task of its own: a tool took it, or it was asked for alike."""
        if link.old.value and link.old.value.sort is not ValueKind.CODE:
            return False
        passed = self._arguments.find_last(link.old, link.new.passage.position)
        if passed and passed.use.succeeded and find_id_kind(passed.field) is not None and link.chance < _PLAIN:
            return True
        alike = link.old.start > 0 and _list_frame(link.old) == _list_frame(link.new)
        before, after = (bisect_left(self._look_ups, it.passage.position) for it in (link.old, link.new))
        return alike and (before < after or link.old.passage.text.rstrip().endswith("?"))

    def _is_of_a_record(self, link: Link) -> bool:
        """Tell whether a tool's record holds the old value, as an id or as a figure that the user never gave.

        Turning to another record replaces nothing, and a record changes only when a tool says so.
        """
        old, named = link.old, _ID.fullmatch(link.old.text)
        sought = ValuePattern(named[1] if named else old.text)
        until = link.new.passage.position
        if not (named and (old.value is None or old.value.sort is ValueKind.CODE)):
            until = old.passage.position
            if old.value is None or old.value.sort in CONTACTS or not sought.distinctive:
                return False
            if old.passage.speaker is Speaker.SYSTEM or any(self._asks.find(sought, -1, until)):
                return False
        return any(
            at not in self._thread.ledger.failed and self._thread.fields(at).value is not None
            for at, _ in self._results.find(sought, -1, until - 1)
        )


def _list_frame(mention: Mention) -> list[str]:
    """Return the words around a value, without the other names and ids among them."""
    text = mention.passage.text
    words = _WORD.findall(f"{text[: mention.start]} {text[mention.end :]}")
    return words[:1] + [word for word in words[1:] if word.isalpha() and not word[0].isupper()]


def _list_kinds(passage: Passage) -> set[ValueKind]:
    return {found.value.sort for found in scan_passage(passage.text)}.difference(WORDS)


def _are_of_one_kind(link: Link) -> bool:
    return bool(link.old.value and link.new.value and are_comparable(link.old.value, link.new.value))


def _is_of_another_shape(link: Link) -> bool:
    """An id or an e-mail address is replaced by one like it."""
    sorts = [mention.value.sort for mention in (link.old, link.new) if mention.value]
    return len(sorts) == 2 and not _are_of_one_kind(link) and not {ValueKind.CODE, ValueKind.EMAIL}.isdisjoint(sorts)


def _says_more_exactly(link: Link) -> bool:
    """Tell whether one value only adds words, or an ending, to the other."""
    short, long = sorted((mention.text.lower() for mention in (link.old, link.new)), key=len)
    if long.isalpha() and len(short) >= _SHORTEST_STEM and long.startswith(short):
        return True
    old, new = (set(_WORD.findall(mention.text.lower())) for mention in (link.old, link.new))
    return old <= new or new <= old
