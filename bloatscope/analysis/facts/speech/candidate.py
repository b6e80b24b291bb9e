"""A newly stated value beside a slot that it might belong to, and what the two have in common."""

from __future__ import annotations

from dataclasses import dataclass

from bloatscope.analysis.facts.lazy import lazy
from bloatscope.analysis.facts.naming import ToolKind, nouns, searches, words
from bloatscope.analysis.facts.speech import cues, roles
from bloatscope.analysis.facts.speech.scene import RECENT_TURNS, Scene
from bloatscope.analysis.facts.speech.slots import Slot
from bloatscope.analysis.facts.speech.turns import Mention, Speaker, Turn
from bloatscope.analysis.facts.values.model import MONEY, PERCENT, ValueKind, same


@dataclass
class Candidate:
    scene: Scene
    mention: Mention
    slot: Slot

    @property
    def turn(self) -> Turn:
        return self.scene.turn

    @property
    def sort(self) -> ValueKind:
        return self.mention.value.sort

    @property
    def echoes(self) -> list[Mention]:
        return self.scene.echoes(self.mention)

    @property
    def repeats(self) -> list[Mention]:
        """Where this turn names the old value."""
        return self.scene.repeated.get(self.slot, [])

    @property
    def distance(self) -> int:
        """In turns, since the old value was last mentioned."""
        return self.turn.index - self.slot.last_turn

    @property
    def recent(self) -> bool:
        return self.distance <= RECENT_TURNS

    @property
    def changes_back(self) -> bool:
        return any(held.matches(self.mention.value) for held in self.slot.values[-4:-1])

    @lazy
    def in_recap(self) -> bool:
        """The old value was read back just now, or earlier in this round of corrections."""
        last = self.slot.current.mentions[-1].turn
        if self.slot.settled is not None or last.speaker is not Speaker.ASSISTANT or not self.recent:
            return False
        return self.scene.answers_recap and not self.called_since

    @property
    def called_since(self) -> bool:
        return any(turn.speaker is Speaker.CALL for turn in self.scene.turns[self.slot.last_turn : self.turn.index])

    @lazy
    def same_argument(self) -> bool:
        """The agent passed the new value where it had passed the old."""
        return any(
            old.field == new.field and _related(old.turn, new.turn)
            for old in self.slot.arguments
            for new in self.echoes
        )

    @property
    def looked_up(self) -> bool:
        """The old value has only been asked about, and the answer still stands."""
        uses = [argument.turn.use for argument in self.slot.arguments]
        return bool(uses) and all(
            use and use.action is ToolKind.READ and use.succeeded and not searches(use.tool) for use in uses
        )

    @property
    def passed(self) -> bool:
        return any(echo.field for echo in self.echoes)

    @lazy
    def same_frame(self) -> bool:
        frames = {other.frame for other in (self.mention, *self.echoes) if not other.field} - {"", "and", "is"}
        return any(other.frame in frames for other in self.slot.current.mentions[:6] if not other.field)

    @property
    def same_role(self) -> bool:
        return self.sort is not ValueKind.NAME and roles.agreement(self.slot.tags, self.mention.tags) > 0

    @lazy
    def topic(self) -> set[str]:
        return self.slot.topic()

    @lazy
    def about(self) -> bool:
        """Its subject is something that was said with the old value."""
        if self.mention.subject and not self.topic.isdisjoint(roles.stems(self.mention.subject)):
            return True
        return self.sort is ValueKind.NAME and not self.slot.arguments and self._passed_as_what_the_old_was_called

    @property
    def _passed_as_what_the_old_was_called(self) -> bool:
        """After "job title Sales Manager", another name goes into the argument `title`."""
        called = roles.stems(roles.content(" ".join(self.slot.mentions[0].before.split()[-2:])))
        return bool(called) and any(echo.field and called & echo.clause_stems for echo in self.echoes)

    @property
    def of_someone_else(self) -> bool:
        """Each value follows a name or a number of its own, as with two new starters or two tables."""
        if self._numbered_otherwise or self._described_otherwise or self._counted_otherwise:
            return True
        old, new = self.slot.current.mentions[0].holder, self.mention.holder
        if old is None or new is None or not all(name.text.istitle() and " " in name.text for name in (old, new)):
            return False
        return not any(same(old.value, other.value) for other in self.turn.mentions)

    @property
    def _numbered_otherwise(self) -> bool:
        old, new = (dict(cues.NUMBERED.findall(other.lead)) for other in (self.slot.current.mentions[0], self.mention))
        return any(old.get(word, new[word]) != new[word] for word in roles.content(" ".join(new)))

    @property
    def _counted_otherwise(self) -> bool:
        """The reply takes "2 crates" to be of pears, where the three were of apples."""
        of = self.slot.tags.get("of")
        return bool(of) and any(echo.tags.get("of", of) != of for echo in self.echoes)

    @property
    def _described_otherwise(self) -> bool:
        """The Carver invoice, then the Dunmore invoice."""
        old, new = self.slot.current.mentions[0].subject, self.mention.subject
        return min(len(old), len(new)) > 1 and old[-1] == new[-1] and set(old[:-1]).isdisjoint(new[:-1])

    @property
    def same_head(self) -> bool:
        """Senior Analyst, then Lead Analyst. Two people may share a surname, so the wording has to point to it."""
        old, new = self.slot.value, self.mention.value
        names = old.sort is new.sort is ValueKind.NAME and len(new.parts) > 1
        return names and old.parts[-1] == new.parts[-1] and self.mention.directed

    @property
    def upheld(self) -> bool:
        """The reply says that the old value stays, and does not take up the new one."""
        replies = [turn for turn in self.scene.reply if turn.speaker is Speaker.ASSISTANT and turn.says(cues.HOLDING)]
        old = (other for turn in replies for other in turn.mentions if self.slot.current.matches(other.value))
        return any(cues.HOLDING.search(other.before) for other in old) and not self.echoes

    @property
    def about_another(self) -> bool:
        """Its clause has a subject of its own, or its turn has moved on to another thing."""
        mention = self.mention
        if (other := cues.FOR_SOMEONE.match(mention.lead)) and roles.stems(roles.content(other[1])) - self.topic:
            return True
        shift = cues.NEXT_TOPIC.search(self.turn.lower, 0, mention.start)
        if shift and self.topic.isdisjoint(roles.stems((*shift.groups(), *roles.content(mention.clause)))):
            return True
        if (self.sort in (ValueKind.CODE, ValueKind.CHOICE) and mention.directed) or self.same_head:
            return False
        return bool(roles.stems(mention.subject)) and not self.about

    @property
    def limit_beside_value(self) -> bool:
        """After "under $100", a fee of $50 meets the wish and does not replace it."""
        old, new = (cues.BOUND.search(other.before) for other in (self.slot.current.mentions[0], self.mention))
        if not old or self.about:
            return False
        return not (new and new[0][0].isalpha()) and any(roles.content(self.mention.clause))

    @property
    def counts_the_same(self) -> bool:
        units = self.mention.value.units & self.slot.value.units
        return self.sort is ValueKind.NUMBER and bool(units - {MONEY, PERCENT})

    @property
    def both_proper(self) -> bool:
        return not self.mention.text.islower() and not self.slot.current.mentions[0].text.islower()

    @property
    def alike_in_size(self) -> bool:
        """For numbers: a correction seldom changes one tenfold."""
        small, large = sorted((self.mention.value.parts, self.slot.current.spellings[0].parts))
        return bool(large <= 5 * small)

    @property
    def side_by_side(self) -> bool:
        """The agent went on with both values, so they are of two things."""
        beside = (other for echo in self.echoes for other in echo.turn.mentions if other is not echo)
        return any(
            other.field or not cues.discusses(other.sentence, "")
            for other in beside
            if self.slot.current.matches(other.value) and self.slot.admits(other)
        )

    @property
    def fit(self) -> float:
        """For choosing among slots that could each be the one."""
        mention, slot, near = self.mention, self.slot, self.slot.topic(near=True)
        return (
            4 * self.changes_back
            + 3 * self.in_recap
            + 3 * sum(roles.agreement(slot.tags, other.tags) for other in (mention, *self.echoes[:2]))
            + 3 * self.same_argument
            + 2 * mention.directed
            + 2 * bool(mention.value.units & slot.value.units)
            + 2 * self.same_frame
            + 2 * bool(near & roles.stems(mention.subject))
            + min(3, len(near & mention.clause_stems))
            + (slot.settled is None)
            + 1 / (1 + self.distance)
        )


def _related(one: Turn, other: Turn) -> bool:
    if not (one.use and other.use):
        return False
    first, second = one.use.tool, other.use.tool
    return words(first)[:2] == words(second)[:2] or not set(nouns(first)).isdisjoint(nouns(second))
