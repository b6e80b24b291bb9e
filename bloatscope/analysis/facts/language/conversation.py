"""A thread's passages and the values that they mention, with one number for all the spellings of a value."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bloatscope.analysis.facts.language.mentions import TAGGER_WIDTH, Mention, ParsedText
from bloatscope.analysis.facts.language.passages import Passage, Speaker, list_passages
from bloatscope.analysis.facts.language.vocabulary import Floats, Indexes
from bloatscope.analysis.facts.naming import make_singular
from bloatscope.analysis.facts.thread import Thread
from bloatscope.analysis.facts.values.model import Value, ValueKind, are_same, find_bucket
from bloatscope.text.marks import Mark

READER_WIDTH = TAGGER_WIDTH + len(Speaker) + 6
SUBJECT_REACH = 10
_LEAD_IN = 14
_RECENT_TURNS = 12
_WORD = re.compile(r"[^\W_]+|[+#]+(?!\w)")
_NEVER = -1000


@dataclass(slots=True)
class ValuePlace:
    """One mention in a conversation."""

    index: int
    passage: int
    speaker: Speaker
    turn: int
    mention: Mention
    mark: Mark
    identity: int
    """Equal for two spellings of one value."""


@dataclass(slots=True)
class ReadPassage:
    source: Passage
    parsed: ParsedText
    turn: int
    """How many times the user or the assistant has taken the word, up to here."""
    previous: int | None
    """The last passage of the turn before."""
    places: list[ValuePlace] = field(default_factory=list)


class ReaderInput(NamedTuple):
    words: Floats
    """The end of the turn before, and then the passage's own words."""
    spans: Indexes
    """For each mention its first and last row, and then the rows around it."""


class Conversation:
    def __init__(self, thread: Thread, parse: Callable[[str], ParsedText]) -> None:
        self.thread = thread
        self.passages: list[ReadPassage] = []
        self.places: list[ValuePlace] = []
        self._known: dict[Hashable, list[tuple[int, Value | tuple[str, ...]]]] = defaultdict(list)
        turn, spoke, last_spoken, previous = 0, None, None, None
        for index, source in enumerate(list_passages(thread)):
            if source.speaker.speaks and source.position != spoke:
                turn, spoke, previous = turn + 1, source.position, last_spoken
            passage = ReadPassage(source, parse(source.text), turn, previous if source.speaker.speaks else last_spoken)
            last_spoken = index if source.speaker.speaks else last_spoken
            self.passages.append(passage)
            for mention in passage.parsed.mentions:
                mark = Mark(source.position, source.start + mention.start, source.start + mention.end)
                place = ValuePlace(
                    len(self.places), index, source.speaker, turn, mention, mark, self._identify(mention)
                )
                self.places.append(place)
                passage.places.append(place)

    def _identify(self, mention: Mention) -> int:
        """Number a value by the index of its first place. A name may be shortened, as Ida Holm is to Ida."""
        spelt = tuple(map(make_singular, _WORD.findall(mention.text.lower())))
        named = mention.text.istitle() and "".join(spelt).isalpha()
        known = self._known[find_bucket(mention.value) if mention.value else spelt[:1] if named else spelt]
        for at, (identity, other) in enumerate(known):
            if isinstance(other, Value):
                if mention.value and (other.sort is ValueKind.NUMBER or are_same(other, mention.value)):
                    return identity
            elif other[: len(spelt)] == spelt[: len(other)]:
                known[at] = identity, max(other, spelt, key=len)
                return identity
        known.append((len(self.places), mention.value or spelt))
        return len(self.places)

    def list_reader_inputs(self) -> Iterator[ReaderInput]:
        """Yield each passage's words, flagged by who says them and by whether they were said lately."""
        said: dict[str, int] = {}
        said_by_user: dict[str, int] = {}
        for passage in self.passages:
            parsed, turn, speaker = passage.parsed, passage.turn, passage.source.speaker
            before = self.passages[passage.previous] if passage.previous is not None else None
            lead = before.parsed.inputs[-_LEAD_IN:] if before else parsed.inputs[:0]
            words = np.zeros((len(lead) + len(parsed.inputs), READER_WIDTH), np.float32)
            words[:, :TAGGER_WIDTH] = np.concatenate([lead, parsed.inputs])
            flags = words[len(lead) :, TAGGER_WIDTH:]
            ages = turn - np.array([(said.get(stem, _NEVER), said_by_user.get(stem, _NEVER)) for stem in parsed.stems])
            flags[:, 0], flags[:, 1], flags[:, 2:4], flags[:, 6 + speaker] = (
                1,
                ages[:, 0] <= 1,
                ages <= _RECENT_TURNS,
                1,
            )
            for place in passage.places:
                flags[place.mention.first : place.mention.last + 1, 4 + (place.identity < passage.places[0].index)] = 1
            said.update(dict.fromkeys(parsed.stems, turn))
            if speaker is Speaker.USER:
                said_by_user.update(dict.fromkeys(parsed.stems, turn))
            ends = np.array([mention[:2] for mention in parsed.mentions], np.int64).reshape(-1, 2) + len(lead)
            reach = np.arange(1, SUBJECT_REACH + 1)
            around = np.concatenate([ends, ends[:, :1] - reach, ends[:, 1:] + reach], axis=1)
            yield ReaderInput(words, around.clip(0, len(words) - 1))
