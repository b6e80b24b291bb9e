"""Choices that are ordinary words, such as oak and walnut. Only their place in a sentence shows them to be values."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from bloatscope.analysis.facts.naming import wordset
from bloatscope.analysis.facts.speech import cues, roles
from bloatscope.analysis.facts.speech.scene import RECENT_TURNS, Scene
from bloatscope.analysis.facts.speech.turns import Mention, Speaker, Stance, Turn
from bloatscope.analysis.facts.values.lexicon import FUNCTION_WORDS, REQUEST_WORDS
from bloatscope.analysis.facts.values.model import WORDS, Value, ValueKind
from bloatscope.analysis.facts.values.scanner import name_words

_WORD = r"[`'\"]?(?P<{}>[#/]?\w(?:[\w./-]*\w)?)[`'\"]?"
_NEW, _OLD = _WORD.format("new"), _WORD.format("old")
_SWAP_HINTS = ("instead of", "rather than", ", not", " from ", "replace", "swap")
_SWAPS = [
    re.compile(rf"(?<!\S){_NEW}(?P<head> \w+)?(?:,? instead of|,? rather than|, not) (?:the |an? |to |on |in )?{_OLD}"),
    re.compile(
        rf"\b(?:(?:switch|change|move)(?: \w+){{0,3}} from|replace|swap) (?:the )?{_OLD} (?:to|with|for) {_NEW}"
    ),
]
_CLOSES = r"(?=[.,!?;](?!\w)|$| (?:please|instead|then|after all|for|from|and|with|by|on)\b)"
_CHOOSING = (
    r"go(?:ing)? (?:with|for)|went (?:with|for)|(?:decided|settled) on|cho(?:o?se|sen)|pick(?:ed)?|opt(?:ed)? for"
    r"|make (?:it|that)|(?:switch|change|bump|set)(?: it| that| me)? to|(?:rather|let's|i'll|we'll) (?:have|take|do)"
    r"|use|prefer|(?:we|i)(?:'d| would)? (?:like|want)|it as"
)
_PHRASES = [
    re.compile(rf"\b(?:the|an?|my|our) (?P<new>[a-z][\w-]+) (?P<frame>[a-z]{{3,}}){_CLOSES}"),
    re.compile(rf"\b(?:{_CHOOSING}) {_NEW}(?P<frame>)(?: (?:priority|mode))?{_CLOSES}"),
    re.compile(rf"\b(?P<frame>against|into|onto|via|using|under|as|on|in|with) {_NEW}{_CLOSES}"),
]
"""Two words in one of these, with the same frame, fill the same place."""
_MARKED = re.compile(r"(?<![\w/:.@#-])(?P<new>[a-z]+(?P<frame>_)[a-z_]+|(?P<sign>[#/])[a-z][a-z/_-]+)(?![\w@]|\.\w)")
"""A table, a channel or a folder."""
_RETHINKING = wordset(
    "actually sorry wait rather rethink thought reflection prefer switch change bump better instead meant scratch wrong"
)
_FOR_ANOTHER = re.compile(r"\b(?:(?:my|our|his|her) \w+|he|she|they) (?:wants?|would|will|needs?|likes?|prefers?)\b")
# These pick out one of several things, or name a property: "the return fee" replaces no "delivery fee".
_NOT_CHOICES = roles.GENERIC | wordset(
    "first second third last next later earlier latest whole full entire final different existing upcoming exact "
    "billing shipping delivery return outbound fee charge policy status order question issue problem difference "
    "reservation booking account request option item list process refund file mind case fact"
)

Swap = tuple[list[Mention], Mention]
"""The places of the old word, and the new one."""


def swapped_words(scene: Scene) -> Iterator[Swap]:
    turn = scene.turn
    if not turn.brief or not turn.index:
        return
    earlier = [other for other in scene.turns[max(0, turn.index - RECENT_TURNS) : turn.index] if other.use is None]
    named = list(_named(earlier, turn)) if any(hint in turn.lower for hint in _SWAP_HINTS) else []
    yield from named or _in_the_same_place(scene, earlier)


def _named(earlier: list[Turn], turn: Turn) -> Iterator[Swap]:
    """In "walnut instead of oak" any word can be a value, provided that the user asked for oak before."""
    own = [other for other in earlier if other.speaker is Speaker.USER]
    for match in (match for pattern in _SWAPS for match in pattern.finditer(turn.lower)):
        offered = (*(match.groupdict().get("head") or "").split(), match["new"])
        new = next((word for word in offered if _is_word(word) and not any(_places(own, word))), None)
        if not new or not _is_word(match["old"]) or _is_typed(turn, match.start("old")):
            continue
        start = turn.lower.index(new, match.start())
        arrival, asked = _mention(turn, start, start + len(new)), list(_places(own, match["old"]))
        if len(asked) == 1 and asked[0].stance is arrival.stance is Stance.STATED:
            yield list(_places(earlier[earlier.index(asked[0].turn) :], match["old"])), arrival


def _in_the_same_place(scene: Scene, earlier: list[Turn]) -> Iterator[Swap]:
    """The user has a second thought, and "the light roast" stands where "the dark roast" did."""
    turn = scene.turn
    cued = cues.DENIAL.match(turn.lower) or any(word in turn.lower for word in _RETHINKING)
    marked = (_MARKED,) if any(sign in turn.lower for sign in "_#/") else ()
    for pattern in (*_PHRASES, *marked) if cued else marked:
        for frame, new in _fillers(pattern, turn):
            beside = turn.says(cues.ADDITION) or turn.says(cues.KEEPING) or _FOR_ANOTHER.search(new.before)
            ordered = pattern is not _MARKED or " is " not in new.before
            if beside or "forgot" in turn.lower or not (new.directed or (cued and ordered)):
                return
            rivals = {
                old.text.lower(): old
                for other in reversed(earlier)
                if other.speaker is Speaker.USER or (other is scene.previous and scene.answers_recap)
                for its_frame, old in _fillers(pattern, other)
                if its_frame == frame and not old.before.endswith(("my ", "our "))
            }
            if len(rivals) != 1 or any(_places(earlier, new.text.lower())) or (word := min(rivals)) in turn.lower:
                continue
            if new.after.startswith(" for ") and new.clause_stems.isdisjoint(rivals[word].sentence_stems):
                continue
            places = list(_places(earlier[earlier.index(rivals[word].turn) :], word))
            taken_up = any(place.turn.speaker is Speaker.ASSISTANT for place in places) or pattern is _MARKED
            both = any(word in reply.lower and new.text.lower() in reply.lower for reply in scene.reply)
            if taken_up and not both:
                yield places, new
                return


def _fillers(pattern: re.Pattern[str], turn: Turn) -> Iterator[tuple[str, Mention]]:
    for match in pattern.finditer(turn.lower) if not turn.long else ():
        word, frame = match["new"], match["frame"] or match.groupdict().get("sign") or ""
        common = not _is_word(word) or not _NOT_CHOICES.isdisjoint((word, frame)) or any(map(str.isdigit, word))
        if not common and (pattern is not _PHRASES[0] or _is_word(frame)):
            mention = _mention(turn, *match.span("new"))
            if mention.text.islower() and not _is_typed(turn, mention.start) and mention.stance is Stance.STATED:
                yield frame, mention


def _is_word(word: str) -> bool:
    return word not in FUNCTION_WORDS and word not in REQUEST_WORDS


def _is_typed(turn: Turn, at: int) -> bool:
    """It is a value of a known sort, which other rules follow. A plain word that a tool was passed is not."""
    return any(
        other.start <= at < other.end and not (other.value.sort is ValueKind.NAME and other.text.islower())
        for other in turn.mentions
        if other.value.sort in (*WORDS, ValueKind.DATE, ValueKind.TIME) or other.text.isalpha()
    )


def _mention(turn: Turn, start: int, end: int) -> Mention:
    return Mention(turn, start, end, Value(ValueKind.NAME, name_words(turn.lower[start:end])))


def _places(turns: Sequence[Turn], word: str) -> Iterator[Mention]:
    for turn in turns:
        for match in re.finditer(rf"(?<!\w){re.escape(word)}(?!\w)", turn.lower) if word in turn.lower else ():
            yield _mention(turn, *match.span())
