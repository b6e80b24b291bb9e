"""The assistant's own values, which get a slot only once something corrects them."""

from __future__ import annotations

from collections import deque

from bloatscope.analysis.facts.speech import cues, roles
from bloatscope.analysis.facts.speech.scene import RECENT_TURNS
from bloatscope.analysis.facts.speech.slots import Slot, outlasts_task
from bloatscope.analysis.facts.speech.turns import Mention, Speaker, Stance, Turn
from bloatscope.analysis.facts.values.model import CONTACTS, WORDS, Value, comparable, same

_MOST_KEPT = 40
_OWN_TURNS = 4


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
