"""A turn, with what was said just before it and what the agent did next."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from bloatscope.analysis.facts.lazy import lazy
from bloatscope.analysis.facts.naming import ToolKind
from bloatscope.analysis.facts.speech import cues
from bloatscope.analysis.facts.speech.slots import Slot
from bloatscope.analysis.facts.speech.turns import Mention, Speaker, Turn
from bloatscope.analysis.facts.values.model import ValueKind, same

RECENT_TURNS = 10
_LOOK_AHEAD = 7
_MOST_RECAPPED = 12
_QUESTIONS = {
    sort: re.compile(rf"\b(?:{opening})\b[^.?!]*\?\s*$")
    for sort, opening in {
        ValueKind.NAME: "where|who",
        ValueKind.ADDRESS: "where",
        ValueKind.DATE: "when",
        ValueKind.TIME: "when|what time",
        ValueKind.NUMBER: "how (?:many|much|long|old)",
    }.items()
}


@dataclass
class Scene:
    turns: Sequence[Turn]
    turn: Turn
    repeated: dict[Slot, list[Mention]] = field(default_factory=dict)
    """The slots whose current value the turn mentions."""
    fresh: list[Mention] = field(default_factory=list)
    """The values that it states and that no slot has."""
    _echoes: dict[Mention, list[Mention]] = field(default_factory=dict)

    @lazy
    def previous(self) -> Turn | None:
        before = self.turns[self.turn.index - 1] if self.turn.index else None
        return before if before and before.speaker is Speaker.ASSISTANT else None

    @lazy
    def answers_recap(self) -> bool:
        """Both are short, so the answer is about the values that were read back."""
        if self.previous is None or not self.turn.brief:
            return False
        return is_recap(self.previous, self.turns) and len(self.previous.mentions) <= _MOST_RECAPPED

    @lazy
    def answers_question(self) -> bool:
        """The assistant asked for a value, so what follows is most likely that value."""
        return self.previous is not None and self.previous.says(cues.ASKING_FOR)

    def asked_for(self, sort: ValueKind) -> bool:
        """The assistant has just asked for a value of this sort."""
        return self.previous is not None and sort in _QUESTIONS and self.previous.says(_QUESTIONS[sort])

    @lazy
    def _ahead(self) -> Sequence[Turn]:
        return self.turns[self.turn.index + 1 : self.turn.index + 1 + _LOOK_AHEAD]

    @lazy
    def reply(self) -> Sequence[Turn]:
        """What the agent did before the user spoke again."""
        spoke = (at for at, turn in enumerate(self._ahead) if turn.speaker is Speaker.USER)
        return self._ahead[: next(spoke, len(self._ahead))]

    def echoes(self, mention: Mention) -> list[Mention]:
        """Where the agent took the value up: in its reply, or in its next call."""
        if mention not in self._echoes:
            calls = [turn for turn in self._ahead if turn.speaker is Speaker.CALL]
            said = (other for turn in dict.fromkeys([*self.reply[:2], *calls[:1]]) for other in turn.mentions)
            self._echoes[mention] = [other for other in said if same(mention.value, other.value)]
        return self._echoes[mention]

    def refused(self, mention: Mention) -> bool:
        """The change was turned down, so the old value stands."""
        echoes = self.echoes(mention)
        updates = [echo.turn.use for echo in echoes if echo.turn.use and echo.turn.use.action is ToolKind.UPDATE]
        if updates and all(use.failed for use in updates):
            return True
        said = next((turn for turn in reversed(self.reply) if turn.speaker is Speaker.ASSISTANT), None)
        if said is None or not said.says(cues.REFUSAL) or self.turn.says(cues.OWN_MISTAKE):
            return False
        if mention.value.sort in (ValueKind.CODE, ValueKind.EMAIL, ValueKind.PHONE) and not cues.CHANGE_VERB.search(
            mention.sentence
        ):
            # A corrected id that is not found either still replaces the first.
            return False
        sentences = (echo.sentence for echo in echoes if echo.turn is said)
        return not any(cues.RECAP.search(sentence) and not cues.REFUSAL.search(sentence) for sentence in sentences)


def is_recap(turn: Turn, turns: Sequence[Turn]) -> bool:
    """The assistant reads back what it understood, as opposed to offering or reporting something."""
    if turn.long or turns[turn.index - 1].speaker is Speaker.CALL:
        return False
    if "confirm" not in turn.lower and (turn.says(cues.OFFER) or turn.says(cues.ASKING_FOR)):
        return False
    # A short question with no question word, as in "Tuesday at 3, for two?", asks for a yes or a no.
    return turn.says(cues.RECAP) or (turn.brief and turn.lower.rstrip().endswith("?") and not turn.says(cues.ASKING))
