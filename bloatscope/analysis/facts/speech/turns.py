"""A conversation as turns, each with the values that it mentions and how it mentions them."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from enum import Enum, auto

from bloatscope.analysis.facts.lazy import lazy
from bloatscope.analysis.facts.speech import cues, roles
from bloatscope.analysis.facts.thread import ToolUse
from bloatscope.analysis.facts.values.model import CONTACTS, Value, ValueKind
from bloatscope.analysis.facts.values.scanner import Choices, lowered, opens_sentence, scan
from bloatscope.text.marks import Mark

_SENTENCE_END = re.compile(r"[.!?\n](?:(?<=\n)|(?<!\b[a-z].)(?<!\b(?:dr|mr|ms|st).)(?<!mrs.)(?=\s))")
_CLAUSE_END = re.compile(r"[,;(—–] ?| - |: (?=\w+ )|\b(?:and|but|so|because|since|while|whereas|then) ")
_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)|<([a-z][\w-]*)>.*?</\1>", re.DOTALL)
_ACTS = re.compile(r" (?:is|will|takes|can|has|should|instead|please|would|does|left|quit|\w+ed)\b|['’]s |,? not [A-Z]")
_VERB = re.compile(r"(?: one)? (?:was|were|is|has|had|wants|needs|gets|costs|should)\b")
_RANGE = re.compile(r"\d ?(?:[ap]m)? to $")
_REACH = 90
_NEAR = 36
_BRIEF = 240
_LONG = 400


class Speaker(Enum):
    USER = auto()
    ASSISTANT = auto()
    CALL = auto()
    SOURCE = auto()  # instructions, a document or a result in prose


class Stance(Enum):
    STATED = auto()
    REJECTED = auto()  # "not 5", "instead of 5", "5 was a typo"
    ASIDE = auto()  # a what-if, a question about it, or the past


class Mention:
    def __init__(self, turn: Turn, start: int, end: int, value: Value, field: str = "") -> None:
        self.turn, self.start, self.end, self.value = turn, start, end, value
        self.field = field
        """In a tool call: the argument, in words."""

    @property
    def text(self) -> str:
        return self.turn.text[self.start : self.end]

    @property
    def mark(self) -> Mark:
        return Mark(self.turn.position, self.start, self.end)

    @lazy
    def _bounds(self) -> tuple[int, int]:
        ends = self.turn.sentence_ends
        return ends[bisect_right(ends, self.start) - 1], ends[min(bisect_right(ends, self.end - 1), len(ends) - 1)]

    @property
    def sentence(self) -> str:
        return self.turn.lower[slice(*self._bounds)]

    @property
    def sentence_number(self) -> int:
        return bisect_right(self.turn.sentence_ends, self.start)

    def near(self, cue: re.Pattern[str]) -> bool:
        """In a short turn a cue anywhere bears on it; in a long one, only in its sentence or the one before."""
        if not self.turn.says(cue):
            return False
        start = self.turn.sentence_ends[max(0, self.sentence_number - 2)]
        return self.turn.brief or bool(cue.search(self.turn.lower, start, self._bounds[1]))

    def beside(self, cue: re.Pattern[str]) -> bool:
        return self.turn.says(cue) and bool(cue.search(self.sentence))

    @lazy
    def lead(self) -> str:
        """Its sentence, up to it."""
        return self.turn.lower[max(self._bounds[0], self.start - _REACH) : self.start]

    @property
    def tail(self) -> str:
        return self.turn.lower[self.end : min(self._bounds[1], self.end + _REACH)]

    @lazy
    def before(self) -> str:
        """Its clause, up to it."""
        return self.field + " " if self.field else _CLAUSE_END.split(self.lead)[-1]

    @lazy
    def after(self) -> str:
        return "" if self.field else _CLAUSE_END.split(self.tail, 1)[0]

    @property
    def clause(self) -> str:
        return f"{self.before} {self.after}"

    @lazy
    def clause_stems(self) -> set[str]:
        return roles.stems(roles.content(self.field or self.clause))

    @lazy
    def sentence_stems(self) -> set[str]:
        return roles.stems(roles.content(self.field or self.sentence))

    @lazy
    def tags(self) -> roles.Tags:
        if self.value.sort in (ValueKind.CODE, ValueKind.CHOICE):
            return {}
        if self.value.sort is ValueKind.NAME:
            return roles.way_of(self.field or self.turn.lower[max(0, self.start - 6) : self.start])
        before = self.before
        if self.value.sort in CONTACTS and before.startswith(("it's ", "it is ")):
            before = self.lead
        if self.value.sort in (ValueKind.DATE, ValueKind.TIME) and not self.field:
            if before.endswith(("from ", "from the ")) and self.stance is Stance.REJECTED:
                return {}
            if re.search(r"\bfrom .+ to (?:the )?$", before):
                return {} if cues.CHANGE_VERB.search(before) else {"when": "end"}
            if _RANGE.search(before) and not cues.CHANGE_VERB.search(before):
                return {"when": "end"}
        return roles.tags_of(self.value.sort, before, self.after)

    @lazy
    def subject(self) -> tuple[str, ...]:
        return () if self.field else roles.subject_of(self.before, self.lead)

    @lazy
    def frame(self) -> str:
        """The word that governs it, such as `to` or `with`."""
        words = [word for word in re.findall(r"[a-z]+", self.before) if word not in ("the", "a", "an", "my", "your")]
        return words[-1] if words else ""

    @property
    def is_subject(self) -> bool:
        """In "Tuesday was 7 hours" and "table 9 wants 3 steaks", it says what another value is of."""
        if len(self.before.split()) > 1 or not _VERB.match(self.after):
            return False
        return any(self.end < other.start <= self.end + len(self.after) for other in self.turn.mentions)

    @lazy
    def holder(self) -> Mention | None:
        """The person or thing last named before it in its turn. A place, as in "to Leeds", holds nothing."""
        names = (other for other in self.turn.mentions if other.end < self.start and other.value.sort is ValueKind.NAME)
        return next((name for name in reversed(list(names)) if name.frame not in ("to", "in", "at", "from")), None)

    @lazy
    def stance(self) -> Stance:
        if self.field:
            return Stance.STATED
        lead, tail, sentence, turn = self.lead, self.tail, self.sentence, self.turn
        if turn.says(cues.NOT_YET) or (turn.says(cues.SUPPOSING) and cues.SUPPOSING.search(f"{lead} {self.after}")):
            return Stance.ASIDE
        if cues.REJECTED_BEFORE.search(lead, len(lead) - _NEAR) or cues.REJECTED_AFTER.match(tail):
            return Stance.REJECTED
        if cues.MOVED_TO.match(tail) and (moved := cues.MOVED_FROM.search(lead)):
            return Stance.ASIDE if self._is_route(moved["object"] or "") else Stance.REJECTED
        if "but " in tail and cues.TURNED_DOWN.search(tail):
            return Stance.ASIDE
        if cues.FORBIDDING.search(self.before) or cues.TO_BE_CHANGED.search(self.before):
            return Stance.ASIDE
        if sentence.rstrip().endswith("?") and cues.ENQUIRY.match(sentence) and turn.speaker is Speaker.USER:
            return Stance.STATED if cues.PROPOSING.match(tail.strip()) else Stance.ASIDE
        if not cues.PAST.search(self.before) or cues.CHANGE_VERB.search(self.before) or self.directed:
            return Stance.STATED
        # In "I was wrong, it was 5", the past tense is only a manner of speaking.
        return Stance.STATED if turn.says(cues.MISTAKE) and not cues.BYGONE.search(self.before) else Stance.ASIDE

    @lazy
    def directed(self) -> bool:
        """The object of "make it", "change it to" and the like, or set against another value."""
        before = self.before.removesuffix(f"{self.value.label} ") if self.value.label else self.before
        return bool(cues.DIRECTED.search(before) or cues.SET_AGAINST.match(self.tail))

    def _is_route(self, moved: str) -> bool:
        return self.value.sort is ValueKind.NAME and bool(cues.JOURNEY.search(moved))


class Turn:
    def __init__(self, index: int, position: int, speaker: Speaker, text: str, choices: Choices) -> None:
        self.index, self.position, self.speaker, self.text = index, position, speaker, text
        self.choices = choices
        self.use: ToolUse | None = None
        """For a tool call."""
        self.notice = False
        """A message from the system or a tool, whose values hold from now on."""
        self._said: dict[re.Pattern[str], bool] = {}

    @lazy
    def prose(self) -> str:
        """The text with code and tagged attachments blanked out."""
        if self.speaker is Speaker.SOURCE or ("```" not in self.text and "</" not in self.text):
            return self.text
        return _CODE_BLOCK.sub(lambda match: " " * len(match[0]), self.text)

    @lazy
    def lower(self) -> str:
        return lowered(self.prose)

    @lazy
    def sentence_ends(self) -> list[int]:
        return [0, *(match.end() for match in _SENTENCE_END.finditer(self.lower)), len(self.text) + 1]

    @lazy
    def mentions(self) -> list[Mention]:
        return list(self._scanned())

    @property
    def brief(self) -> bool:
        return len(self.text) <= _BRIEF

    @property
    def long(self) -> bool:
        return len(self.text) > _LONG

    @property
    def announces(self) -> bool:
        return self.says(cues.ANNOUNCING) or self.says(cues.NEW_RULE)

    def says(self, cue: re.Pattern[str]) -> bool:
        if cue not in self._said:
            self._said[cue] = bool(cue.search(self.lower))
        return self._said[cue]

    def _scanned(self) -> Iterator[Mention]:
        text = self.prose
        for start, end, value in scan(text, self.choices):
            if value.sort is ValueKind.NAME and text.startswith((":", "**:"), end):
                continue
            lone_word = value.sort is ValueKind.NAME and len(value.parts) == 1
            if (
                not lone_word
                or not opens_sentence(text, start)
                or _ACTS.match(text, end)
                or end - start + 2 > len(text)
            ):
                yield Mention(self, start, end, value)
