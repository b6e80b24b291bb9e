"""Decides which earlier value, if any, a newly stated one replaces."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from bloatscope.facts.naming import nouns, words
from bloatscope.facts.speech import cues, roles
from bloatscope.facts.speech.slots import Slot, Slots
from bloatscope.facts.speech.turns import Mention, Speaker, Stance, Turn
from bloatscope.facts.values.model import CONTACTS, MONEY, PERCENT, WORDS, Sort, same

_LOOK_AHEAD = 7
_RECENT_TURNS = 10
_MOST_RECAPPED = 12


class Evidence(IntEnum):
    NONE = 0
    FOLLOWED = 1  # no wording, but the agent went on with the new value in the old one's place
    CUED = 2  # "actually", "move it to", or an answer to "is that right?"
    MISTAKE = 3  # "I meant", "scratch that", "instead"
    NAMED = 4  # the old value is named and rejected


@dataclass
class Scene:
    """A turn, with what was said just before it and what the agent did next."""

    turns: Sequence[Turn]
    turn: Turn
    repeated: dict[Slot, list[Mention]]
    """The slots whose current value the turn mentions."""

    @cached_property
    def previous(self) -> Turn | None:
        before = self.turns[self.turn.index - 1] if self.turn.index else None
        return before if before and before.speaker is Speaker.ASSISTANT else None

    @cached_property
    def answers_recap(self) -> bool:
        """Both are short, so the answer is about the values that were read back."""
        recap = self.previous
        return (
            recap is not None
            and self.turn.brief
            and len(recap.mentions) <= _MOST_RECAPPED
            and is_recap(recap, self.turns)
        )

    @cached_property
    def reply(self) -> list[Turn]:
        """What the agent did before the user spoke again."""
        ahead = self.turns[self.turn.index + 1 : self.turn.index + 1 + _LOOK_AHEAD]
        return list(ahead[: next((at for at, turn in enumerate(ahead) if turn.speaker is Speaker.USER), len(ahead))])

    @cached_property
    def next_call(self) -> Turn | None:
        ahead = self.turns[self.turn.index + 1 : self.turn.index + 1 + _LOOK_AHEAD]
        return next((turn for turn in ahead if turn.speaker is Speaker.CALL), None)

    def echoes(self, mention: Mention) -> list[Mention]:
        """Where the agent took the value up."""
        turns = dict.fromkeys([*self.reply[:2], *filter(None, [self.next_call])])
        return [other for turn in turns for other in turn.mentions if same(mention.value, other.value)]


def is_recap(turn: Turn, turns: Sequence[Turn]) -> bool:
    """The assistant reads back what it understood, as opposed to offering or reporting something."""
    before = turns[turn.index - 1]
    if before.speaker is Speaker.CALL:
        return False
    if turn.says(cues.OFFER) and "confirm" not in turn.lower:
        return False
    # A short question with no question word, as in "Tuesday at 3, for two?", asks for a yes or a no.
    return turn.says(cues.RECAP) or (turn.brief and turn.lower.rstrip().endswith("?") and not turn.says(cues.ASKING))


def implied_change(turns: Sequence[Turn], mention: Mention, slots: Slots) -> Slot | None:
    """The user objected to a recap in words of their own, and the next recap has another value in the same place."""
    turn = mention.turn
    answer = turns[turn.index - 1]
    if (
        answer.speaker is not Speaker.USER
        or not Scene(turns, answer, {}).answers_recap
        or cues.ASSENT.match(answer.lower)
    ):
        return None
    if mention.value.sort not in WORDS or not any(
        word in answer.lower for word in mention.value.parts if len(word) > 3
    ):
        return None
    gone = [
        slot
        for slot in slots.like(mention.value)
        if slot.last_turn == turn.index - 2
        and slot.admits(mention)
        and _same_frame(mention, slot, [])
        and not any(slot.current.matches(other.value) for other in turn.mentions)
    ]
    return gone[0] if len(gone) == 1 else None


def judge(scene: Scene, mention: Mention, slot: Slot) -> tuple[Evidence, float]:
    """How sure it is that the mention replaces the slot's value, and a score to choose among slots."""
    nothing = (Evidence.NONE, 0.0)
    if slot.current.matches(mention.value) or not slot.admits(mention) or slot.current.mentions[0].turn is scene.turn:
        return nothing
    echoes = scene.echoes(mention)
    evidence = _wording(scene, mention, slot, echoes)
    if not evidence or not _open_to_change(scene, mention, slot) or refused(scene, mention, echoes):
        return nothing
    if evidence < Evidence.NAMED and (
        _stand_together(slot, echoes) or not _same_thing(scene, mention, slot, echoes, evidence)
    ):
        return nothing
    topic = slot.topic(near=True)
    score = (
        10.0 * (evidence is Evidence.NAMED)
        + 4 * any(held.matches(mention.value) for held in slot.values[-4:-1])
        + 3 * _in_recap(scene, slot)
        + 3 * sum(roles.agreement(slot.tags, other.tags) for other in (mention, *echoes[:2]))
        + 3 * _same_argument(slot, echoes)
        + 2 * mention.directed
        + 2 * bool(mention.value.units & slot.value.units)
        + 2 * _same_frame(mention, slot, echoes)
        + min(3, len(topic & roles.stems(roles.content(mention.clause))))
        + 2 * bool(topic & roles.stems(mention.subject))
        + (slot.settled is None)
        + 1 / (1 + scene.turn.index - slot.last_turn)
    )
    return evidence, score


def _wording(scene: Scene, mention: Mention, slot: Slot, echoes: list[Mention]) -> Evidence:
    turn, own = scene.turn, scene.turn.speaker is Speaker.ASSISTANT
    repeats = scene.repeated.get(slot, [])
    if own and not (mention.near(cues.OWN_MISTAKE) and slot.last_turn >= turn.index - _RECENT_TURNS):
        return Evidence.NONE
    mistake = own or mention.near(cues.MISTAKE) or bool(cues.INSTEAD.search(mention.sentence))
    if any(_set_against(other, mention, mistake) for other in repeats):
        return Evidence.NAMED
    if not all(_only_discussed(other, mention, mistake) for other in repeats) or _adds(scene, mention, slot):
        return Evidence.NONE
    if not repeats and _quoted_within(turn, slot):
        return Evidence.NONE
    if mistake:
        return Evidence.MISTAKE
    if _in_recap(scene, slot) and (not cues.ASSENT.match(turn.lower) or "but " in turn.lower):
        return Evidence.CUED
    if slot.settled is not None and not outlives(slot) and not cues.CHANGE_VERB.search(mention.sentence):
        return Evidence.CUED if cues.CHANGE.search(mention.sentence) and mention.directed else Evidence.NONE
    denies = turn.brief and cues.DENIAL.match(turn.lower) and slot.last_turn == turn.index - 1
    if denies or mention.near(cues.CHANGE) or _restates(mention, slot):
        return Evidence.CUED
    return Evidence.FOLLOWED if turn.brief and _followed(scene, slot, echoes) else Evidence.NONE


def _quoted_within(turn: Turn, slot: Slot) -> bool:
    """The old value is still there as part of another, as a postcode is of an address."""
    return (
        slot.value.sort is Sort.CODE
        and slot.value.parts in turn.lower
        and not any(other.value.sort is Sort.CODE and slot.value.parts in other.value.parts for other in turn.mentions)
    )


def _set_against(old: Mention, new: Mention, mistake: bool) -> bool:
    """The turn rejects the old value, and the new one is placed so as to be its alternative."""
    apart = abs(old.sentence_number - new.sentence_number)
    if old.stance is not Stance.REJECTED or (apart > 1 and not (new.turn.brief and (mistake or new.directed))):
        return False
    if new.value.sort is Sort.CHOICE or old.value.sort is Sort.CHOICE:
        return old.value.units == new.value.units
    if new.value.sort not in (Sort.NAME, Sort.CODE):
        return True
    adjacent = min(abs(new.start - old.end), abs(old.start - new.end)) <= len(", rather than the ")
    return adjacent or new.directed or (new.turn.brief and (new.frame == old.frame or not new.before or mistake))


def _only_discussed(old: Mention, new: Mention, mistake: bool) -> bool:
    """A turn that names the old value beside the new one mostly means both."""
    if old.start > new.start or cues.KEEPING.search(old.clause):
        return False
    return old.stance is not Stance.STATED or (mistake and old.before != new.before[: len(old.before)])


def _adds(scene: Scene, mention: Mention, slot: Slot) -> bool:
    if mention.directed:
        return False
    if cues.KEEPING.search(mention.before) and not _was_held(slot, mention):
        return not _in_recap(scene, slot)
    return bool(cues.ADDITION.search(mention.clause)) and not _in_recap(scene, slot)


def _open_to_change(scene: Scene, mention: Mention, slot: Slot) -> bool:
    """What the assistant reported, such as an item's colour or price, stays true when the user asks for another."""
    if slot.from_user or scene.turn.speaker is Speaker.ASSISTANT or mention.value.sort in CONTACTS:
        return True
    if _in_recap(scene, slot) or mention.near(cues.DISPUTE):
        return True
    if mention.value.sort in WORDS or MONEY in slot.value.units or not scene.turn.brief:
        return False
    return scene.turn.index - slot.last_turn <= 3 and (mention.directed or slot in scene.repeated)


def outlives(slot: Slot) -> bool:
    return slot.value.sort in CONTACTS


def _was_held(slot: Slot, mention: Mention) -> bool:
    return any(held.matches(mention.value) for held in slot.values[-4:-1])


def _in_recap(scene: Scene, slot: Slot) -> bool:
    """It was read back just now, or earlier in this round of corrections."""
    if not scene.answers_recap or slot.settled is not None:
        return False
    last = slot.current.mentions[-1].turn
    if last.speaker is not Speaker.ASSISTANT or scene.turn.index - last.index > _RECENT_TURNS:
        return False
    return all(turn.speaker is not Speaker.CALL for turn in scene.turns[last.index : scene.turn.index])


def _restates(mention: Mention, slot: Slot) -> bool:
    """One role has one value: "my budget is 500" replaces "my budget is 400" with no further wording."""
    if mention.value.sort in CONTACTS and (roles.agreement(slot.tags, mention.tags) or mention.directed):
        return True
    subject = roles.stems(mention.subject)
    return bool(subject) and any(roles.stems(other.subject) == subject for other in slot.mentions)


def _followed(scene: Scene, slot: Slot, echoes: list[Mention]) -> bool:
    if slot.settled is not None or not slot.from_user or scene.turn.index - slot.last_turn > _RECENT_TURNS:
        return False
    if slot.arguments:
        return _same_argument(slot, echoes)
    if any(turn.speaker is Speaker.CALL for turn in scene.turns[slot.last_turn : scene.turn.index]):
        return False
    # The old value must have gone: one in other words, such as "tomorrow", would leave the question open.
    return any(
        (echo.field or is_recap(echo.turn, scene.turns))
        and not any(
            other is not echo and slot.current.matches(other.value) is not False for other in echo.turn.mentions
        )
        for echo in echoes[:1]
    )


def _same_argument(slot: Slot, echoes: list[Mention]) -> bool:
    return any(
        old.field == new.field and _related(old.turn, new.turn) for old in slot.arguments for new in echoes if new.field
    )


def _related(one: Turn, other: Turn) -> bool:
    tools = [turn.use.tool for turn in (one, other) if turn.use]
    return len(tools) == 2 and (
        words(tools[0])[:2] == words(tools[1])[:2] or not set(nouns(tools[0])).isdisjoint(nouns(tools[1]))
    )


def _same_frame(mention: Mention, slot: Slot, echoes: list[Mention]) -> bool:
    frames = {other.frame for other in (mention, *echoes) if not other.field} - {"", "and", "is"}
    return any(other.frame in frames for other in slot.current.mentions[:6] if not other.field)


def refused(scene: Scene, mention: Mention, echoes: list[Mention]) -> bool:
    """The assistant turned the change down, so the old value stands."""
    said = next((turn for turn in reversed(scene.reply) if turn.speaker is Speaker.ASSISTANT), None)
    if said is None or not said.says(cues.REFUSAL) or scene.turn.says(cues.OWN_MISTAKE):
        return False
    asked = mention.value.sort not in (Sort.CODE, Sort.EMAIL, Sort.PHONE) or cues.CHANGE_VERB.search(mention.sentence)
    accepted = any(
        echo.turn is said and not cues.REFUSAL.search(echo.sentence) and cues.RECAP.search(echo.sentence)
        for echo in echoes
    )
    return bool(asked) and not accepted


def _stand_together(slot: Slot, echoes: list[Mention]) -> bool:
    """The agent went on with both values, so they are of two things."""
    beside = (other for echo in echoes for other in echo.turn.mentions if other is not echo)
    return any(
        other.field or not (cues.CONTRAST.search(other.sentence) or cues.PAST.search(other.sentence))
        for other in beside
        if slot.current.matches(other.value) and slot.admits(other)
    )


def _same_thing(scene: Scene, mention: Mention, slot: Slot, echoes: list[Mention], evidence: Evidence) -> bool:
    """Without the old value named, something else must tie the new one to this slot."""
    recap, argument = _in_recap(scene, slot), _same_argument(slot, echoes)
    if any(roles.conflict(slot.tags, echo.tags) for echo in echoes if echo.field) and not argument:
        return False
    if slot.arguments and any(echo.field for echo in echoes) and not (argument or recap or evidence > Evidence.CUED):
        return False
    subject = roles.stems(mention.subject)
    about = bool(subject & slot.topic())
    if subject and not about and not (recap or argument or roles.agreement(slot.tags, mention.tags)):
        return False
    sort, turn = mention.value.sort, scene.turn
    tied = recap or argument or about or bool(roles.agreement(slot.tags, mention.tags) and sort is not Sort.NAME)
    recent = turn.index - slot.last_turn <= _RECENT_TURNS
    counted = sort is Sort.NUMBER and bool(mention.value.units & slot.value.units - {MONEY, PERCENT})
    if not (
        tied
        or sort in CONTACTS
        or (mention.directed and (recent or turn.brief))
        or (turn.brief and (recent or counted))
    ):
        return False
    if turn.speaker is Speaker.ASSISTANT and not (about or mention.directed or turn.brief):
        return False
    if sort in WORDS:
        return _same_kind_of_name(mention, slot, echoes, evidence, recap=recap, about=about)
    if sort is Sort.CODE:
        labelled = about or argument or _same_frame(mention, slot, echoes)
        if evidence is Evidence.MISTAKE:
            return turn.brief or (labelled and mention.directed)
        return (about and mention.directed) or (recap and bool(echoes))
    if sort is Sort.NUMBER and not (mention.value.units and slot.value.units):
        bare_now = not mention.value.units
        return (mention.directed and bare_now) or about or (recap and MONEY not in slot.value.units and bool(echoes))
    if MONEY in slot.value.units:
        near = bool(subject & slot.topic(near=True))
        return near or recap or argument or (recent and (mention.directed or evidence is Evidence.MISTAKE))
    if sort is Sort.DATE and slot.current.matches(mention.value) is None:
        return recap or mention.directed or evidence is Evidence.MISTAKE
    return True


def _same_kind_of_name(
    mention: Mention, slot: Slot, echoes: list[Mention], evidence: Evidence, *, recap: bool, about: bool
) -> bool:
    """A capital letter does not tell a person from a town, so the two must have played the same part."""
    new, old = mention.value, slot.value
    if new.sort is old.sort is Sort.CHOICE:
        return True
    if _same_argument(slot, echoes):
        return evidence > Evidence.FOLLOWED or mention.turn.brief
    if evidence is Evidence.FOLLOWED or (slot.arguments and any(echo.field for echo in echoes)):
        return False
    framed = _same_frame(mention, slot, echoes)
    if new.sort is not old.sort:
        return False
    if recap:
        return framed or (bool(echoes) and (mention.directed or any(echo.field for echo in echoes)))
    if not mention.turn.brief:
        return False
    cued = evidence is Evidence.MISTAKE or bool(cues.CHANGE.search(mention.sentence))
    return (about and (framed or mention.directed)) or (
        framed and cued and (not slot.arguments or evidence > Evidence.CUED)
    )
