"""Values that get a slot only once something corrects them: the assistant's own, and plain words of the user's."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator, Sequence

from bloatscope.facts.speech import cues, roles
from bloatscope.facts.speech.scene import RECENT_TURNS
from bloatscope.facts.speech.slots import Slot, outlasts_task
from bloatscope.facts.speech.turns import Mention, Speaker, Stance, Turn
from bloatscope.facts.values.lexicon import FUNCTION_WORDS, REQUEST_WORDS
from bloatscope.facts.values.model import CONTACTS, WORDS, Sort, Value, comparable, same

_MOST_KEPT = 40
_OWN_TURNS = 4
_WORD = r"[`'\"]?(?P<{}>\w(?:[\w./-]*\w)?)[`'\"]?"
_NEW, _OLD = _WORD.format("new"), _WORD.format("old")
_SWAP_HINTS = ("instead of", "rather than", ", not", " from ", "replace", "swap")
_SWAPS = [
    re.compile(rf"\b{_NEW}(?P<head> \w+)?(?:,? instead of|,? rather than|, not) (?:the |an? |to |on |in )?{_OLD}"),
    re.compile(
        rf"\b(?:(?:switch|change|move)(?: \w+){{0,3}} from|replace|swap) (?:the )?{_OLD} (?:to|with|for) {_NEW}"
    ),
]


class Hearsay:
    """Reports and long replies are most of a run's prose, so they are read only when something calls for it."""

    def __init__(self) -> None:
        self._replies: deque[tuple[Turn, list[Mention] | None]] = deque(maxlen=_MOST_KEPT)

    def add(self, turn: Turn, unclaimed: list[Mention]) -> None:
        self._replies.append((turn, unclaimed))

    def put_aside(self, turn: Turn) -> None:
        self._replies.append((turn, None))

    def of(self, value: Value) -> list[Mention]:
        said = self._since(self._replies[-1][0].index - RECENT_TURNS) if self._replies else []
        return [other for other in said if same(other.value, value) and other.stance is Stance.STATED]

    def repeats(self, slot: Slot, until: Turn) -> list[Mention]:
        """The places of a slot's value in the replies that were put aside."""
        held, last = slot.current, until.index if slot.settled is None or outlasts_task(slot) else slot.settled + 1
        turns = (
            turn for turn, read in self._replies if read is None and held.mentions[0].turn.index < turn.index <= last
        )
        said = (mention for turn in turns for mention in turn.mentions if mention not in held.mentions)
        return [mention for mention in said if held.matches(mention.value) and slot.admits(mention)]

    def _since(self, index: int) -> list[Mention]:
        replies = (reply for reply in self._replies if reply[0].index >= index)
        return [mention for turn, read in replies for mention in (turn.mentions if read is None else read)]

    def rivals(self, mention: Mention) -> list[Slot]:
        """A value of the assistant's that this may correct, if there is only one that it could be."""
        turn, sort = mention.turn, mention.value.sort
        own = turn.speaker is Speaker.ASSISTANT
        if sort in WORDS or not (
            own or sort in CONTACTS or turn.says(cues.DISPUTE) or (turn.brief and mention.directed)
        ):
            return []
        rivals = self._since(turn.index - (_OWN_TURNS if own else 1))
        rivals = [other for other in rivals if comparable(other.value, mention.value)]
        if not rivals or any(same(other.value, mention.value) for other in rivals):
            return []
        about = roles.stems(mention.subject) or (roles.stems(roles.content(mention.sentence)) if own else set())
        rivals = [other for other in rivals if about & roles.stems(roles.content(other.clause))] or rivals
        if all(same(other.value, rivals[0].value) for other in rivals) and rivals[0].stance is Stance.STATED:
            return [Slot(*rivals)]
        return []


def swapped_words(turns: Sequence[Turn], turn: Turn) -> Iterator[tuple[Slot, Mention]]:
    """In "walnut instead of oak" any word can be a value, provided that the user asked for oak before."""
    if not turn.brief or not turn.index or not any(hint in turn.lower for hint in _SWAP_HINTS):
        return
    for match in (match for pattern in _SWAPS for match in pattern.finditer(turn.lower)):
        earlier = [other for other in turns[max(0, turn.index - RECENT_TURNS) : turn.index] if other.use is None]
        own = [other for other in earlier if other.speaker is Speaker.USER]
        offered = (*(match.groupdict().get("head") or "").split(), match["new"])
        new = next((word for word in offered if _is_word(word) and not any(_places(own, word))), None)
        start = match.start("old")
        typed = any(other.start <= start < other.end and other.value.sort in WORDS for other in turn.mentions)
        if not new or typed or not _is_word(match["old"]):
            continue
        start = turn.lower.index(new, match.start())
        arrival = Mention(turn, start, start + len(new), Value(Sort.NAME, (new,)))
        asked = list(_places(own, match["old"]))
        if len(asked) == 1 and asked[0].stance is arrival.stance is Stance.STATED:
            yield Slot(*_places(earlier[earlier.index(asked[0].turn) :], match["old"])), arrival


def _is_word(word: str) -> bool:
    return word not in FUNCTION_WORDS and word not in REQUEST_WORDS


def _places(turns: list[Turn], word: str) -> Iterator[Mention]:
    for turn in turns:
        for match in re.finditer(rf"(?<!\w){re.escape(word)}(?!\w)", turn.lower) if word in turn.lower else ():
            yield Mention(turn, *match.span(), Value(Sort.NAME, (word,)))
