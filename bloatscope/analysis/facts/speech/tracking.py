"""Walks through a conversation and keeps track of which value each slot has."""

from __future__ import annotations

from collections.abc import Sequence

from bloatscope.analysis.facts.model import Origin
from bloatscope.analysis.facts.speech import cues, roles
from bloatscope.analysis.facts.speech.candidate import Candidate
from bloatscope.analysis.facts.speech.conversation import CallTurn
from bloatscope.analysis.facts.speech.hearsay import Hearsay
from bloatscope.analysis.facts.speech.judging import Evidence, judged
from bloatscope.analysis.facts.speech.plain_words import swapped_words
from bloatscope.analysis.facts.speech.requests import changed_arguments, worked
from bloatscope.analysis.facts.speech.scene import Scene, is_recap
from bloatscope.analysis.facts.speech.slots import Held, Slot, Slots, outlasts_task
from bloatscope.analysis.facts.speech.sources import Sources
from bloatscope.analysis.facts.speech.stale import note_if_replaced
from bloatscope.analysis.facts.speech.turns import Mention, Speaker, Stance, Turn
from bloatscope.analysis.facts.thread import Thread
from bloatscope.analysis.facts.values.model import WORDS, ValueKind
from bloatscope.text.marks import Mark

_MOST_STATED = 16
_UNDO_TURNS = 6
_MOST_WATCHED = 12


class Tracker:
    def __init__(self, thread: Thread, turns: Sequence[Turn]) -> None:
        self.thread, self.turns = thread, turns
        self.slots = Slots()
        self._slot_of: dict[Mention, Slot] = {}
        self._hearsay = Hearsay()
        self._sources = Sources(thread)
        self._requests: dict[str, CallTurn] = {}
        self._changed: list[Slot] = []

    def run(self) -> list[Slot]:
        """The slots whose value changed."""
        for turn in self.turns:
            if isinstance(turn, CallTurn):
                self._call(turn)
            elif turn.speaker is Speaker.USER:
                self._statement(turn)
            else:
                self._reply(turn)
        return list(dict.fromkeys(self._changed))

    def _statement(self, turn: Turn) -> None:
        scene = self._scene(turn)
        changed = self._apply_changes(scene) if turn.index else set()
        changed |= {slot for mention in scene.fresh if (slot := self._announced(scene, mention))}
        for slot, mentions in scene.repeated.items():
            for mention in mentions:
                if slot not in changed and mention.stance is Stance.STATED:
                    self._join(slot, mention)
        for mention in scene.fresh:
            if mention not in self._slot_of:
                holder = self.slots.holding(mention)
                if holder and holder.settled is None:
                    self._join(holder, mention)
                else:
                    self._slot_of[mention] = self.slots.open(mention)
        if not changed:
            self._revert(scene)
            for places, mention in swapped_words(scene):
                if not scene.refused(mention):
                    self._swap(places, mention)

    def _swap(self, places: list[Mention], new: Mention) -> None:
        """A word that a tool is passed may have a slot already."""
        slot = self.slots.holding(places[0]) or Slot(*places)
        if (opened := self.slots.holding(new)) and len(opened.values) == 1:
            self.slots.close(opened)
        if slot.settled is None and opened is not slot:
            self._change(slot, new, firm=True)

    def _scene(self, turn: Turn) -> Scene:
        scene = Scene(self.turns, turn)
        for mention in turn.mentions:
            slot = self.slots.holding(mention)
            if slot is None and mention.stance is Stance.REJECTED and (said := self._hearsay.of(mention.value)):
                self.slots.keep(slot := Slot(*said))
            if slot and (slot.settled is None or outlasts_task(slot) or mention.stance is not Stance.STATED):
                scene.repeated.setdefault(slot, []).append(mention)
            elif mention.stance is Stance.STATED and len(scene.fresh) < _MOST_STATED:
                scene.fresh.append(mention)
        return scene

    def _apply_changes(self, scene: Scene) -> set[Slot]:
        """Each value takes the slot that fits it best. One that fits two equally takes neither."""
        options = [
            (10 * (evidence is Evidence.NAMED) - 10 * (evidence is Evidence.PRESUMED) + pair.fit, evidence, pair)
            for mention in scene.fresh
            for pair, evidence in judged(scene, mention, [*self.slots.like(mention.value), *self._unheld(mention)])
        ]
        options.sort(key=lambda option: -option[0])
        changed: set[Slot] = set()
        decided: set[Mention] = set()
        for score, evidence, pair in options:
            if pair.mention not in decided and pair.slot not in changed:
                decided.add(pair.mention)
                equals = {other.slot for fit, _, other in options if fit == score and other.mention is pair.mention}
                if equals - changed == {pair.slot}:
                    self._change(pair.slot, pair.mention, firm=evidence > Evidence.FOLLOWED)
                    changed.add(pair.slot)
        return changed

    def _unheld(self, mention: Mention) -> list[Slot]:
        return [slot for slot in self._hearsay.rivals(mention) if not self.slots.holding(slot.current.mentions[0])]

    def _change(self, slot: Slot, mention: Mention, *, firm: bool) -> None:
        if slot not in self.slots.like(slot.value):
            self.slots.keep(slot)
        slot.current.mentions += self._hearsay.repeats(slot, mention.turn)
        slot.change(mention, firm=firm)
        self._slot_of[mention] = slot
        self._changed.append(slot)

    def _announced(self, scene: Scene, mention: Mention) -> Slot | None:
        """With "the limit is now 500", what the instructions or a document gave is replaced too."""
        if not (written := self._sources.replaced_by(mention)):
            return None
        if slot := self._slot_of.get(mention):
            if len(slot.values) == 2 and slot.values[0].matches(written[0].value):
                slot.values[0].mentions[:0] = written
            return slot
        if scene.refused(mention) or any(slot.values[0].matches(written[0].value) for slot in self._changed[-8:]):
            return None
        slot = Slot(*written, *self._hearsay.of(written[0].value))
        self._change(slot, mention, firm=True)
        return slot

    def _revert(self, scene: Scene) -> None:
        """With "go back to the original", the latest change is undone though no value is named."""
        turn = scene.turn
        if not self._changed or not (cue := cues.REVERT.search(turn.lower)):
            return
        slot = self._changed[-1]
        thing = roles.stems(list(roles.content(turn.lower[cue.end() :][:30].split(",")[0].split(".")[0]))[:1])
        stated = any(mention.stance is Stance.STATED for mention in scene.repeated.get(slot, ()))
        if not stated and thing <= slot.topic() and turn.index - slot.last_turn <= _UNDO_TURNS:
            earlier = slot.values[0 if cue[0].endswith(("original", "first")) else -2]
            mark = Mark(turn.position, *cue.span())
            slot.hold(Held(earlier.mentions[:1], list(earlier.spellings), reverts=mark))

    def _reply(self, turn: Turn) -> None:
        corrects = (
            turn.index and any(word in turn.lower for word in cues.OWN_MISTAKE_HINTS) and turn.says(cues.OWN_MISTAKE)
        )
        if not corrects and (turn.long or self._after_call(turn)) and not self._may_use_old(turn):
            self._hearsay.put_aside(turn)
            return
        if corrects:
            scene = self._scene(turn)
            scene.fresh = [mention for mention in scene.fresh if mention.value.sort not in WORDS]
            self._apply_changes(scene)
        unknown = []
        for mention in turn.mentions:
            if mention in self._slot_of:
                continue
            slot = self.slots.holding(mention)
            if slot and (slot.settled is None or outlasts_task(slot) or self._reports(slot, turn)):
                self._join(slot, mention)
            elif not (self._changed and note_if_replaced(self.slots, mention, self.turns)):
                unknown.append(mention)
        if not unknown or not turn.index or len(unknown) > _MOST_STATED or not is_recap(turn, self.turns):
            self._hearsay.add(turn, unknown)
            return
        for mention in unknown:
            slot = self._reworded(mention) or self.slots.holding(mention)
            if slot and slot.settled is None:
                self._join(slot, mention)
            elif slot := self._paraphrased(mention):
                self._change(slot, mention, firm=False)
            elif mention.stance is Stance.STATED:
                self.slots.open(mention)

    def _may_use_old(self, turn: Turn) -> bool:
        replaced = (held for slot in self._changed[-_MOST_WATCHED:] for held in slot.values[-5:-1])
        return any(clue in turn.lower for held in replaced for clue in held.clues)

    def _after_call(self, turn: Turn) -> bool:
        return self.turns[turn.index - 1].speaker is Speaker.CALL

    def _paraphrased(self, mention: Mention) -> Slot | None:
        """The user objected to a recap in words of their own, and the next one has another name in the same place."""
        turn, answer = mention.turn, self.turns[mention.turn.index - 1]
        if mention.value.sort not in WORDS or not any(len(w) > 3 and w in answer.lower for w in mention.value.parts):
            return None
        if not Scene(self.turns, answer).answers_recap or cues.ASSENT.match(answer.lower):
            return None
        gone = [
            slot
            for slot in self.slots.like(mention.value)
            if slot.last_turn == turn.index - 2 and slot.value.sort is mention.value.sort and slot.admits(mention)
            if Candidate(Scene(self.turns, turn), mention, slot).same_frame
        ]
        return gone[0] if len(gone) == 1 else None

    def _reports(self, slot: Slot, turn: Turn) -> bool:
        return all(other.speaker is not Speaker.USER for other in self.turns[slot.settled : turn.index][:8])

    def _reworded(self, mention: Mention) -> Slot | None:
        """The user's "the 8th" comes back as "next Friday": the one open date that the turn does not spell out."""
        if mention.value.sort is not ValueKind.DATE:
            return None
        turn = mention.turn
        slots = [
            slot
            for slot in self.slots.like(mention.value)
            if slot.settled is None
            and slot.current.matches(mention.value) is None
            and slot.admits(mention)
            and not any(slot.current.matches(other.value) for other in turn.mentions)
        ]
        return max(slots, key=lambda slot: (roles.agreement(slot.tags, mention.tags), slot.last_turn), default=None)

    def _call(self, turn: CallTurn) -> None:
        if not turn.use:
            return
        for mention in turn.mentions:
            if slot := self.slots.holding(mention) or (mention.field and self._reworded(mention)):
                if slot.settled is None or outlasts_task(slot):
                    self._join(slot, mention)
            elif self._changed:
                note_if_replaced(self.slots, mention, self.turns)
        if earlier := self._requests.get(turn.use.tool):
            for was, now in changed_arguments(self.thread, self.turns, earlier, turn):
                self._changed_request(was, now)
        if turn.use.action.writes and worked(self.turns, turn):
            self._requests.clear()
            for mention in turn.mentions:
                if mention in self._slot_of:
                    self._slot_of[mention].settled = turn.index
        self._requests[turn.use.tool] = turn

    def _changed_request(self, was: Mention, now: Mention) -> None:
        slot, other = self._slot_of.get(was), self._slot_of.get(now)
        if slot and (slot is other or not slot.current.matches(was.value)):
            return
        if other and len(other.values) > 1:
            return
        slot = slot or self.slots.open(was)
        if other:
            self.slots.close(other)
        arrival = [said for said in (other.current.mentions if other else ()) if said.turn.index > was.turn.index]
        self._change(slot, (arrival or [now])[0], firm=False)
        for mention in arrival[1:]:
            self._join(slot, mention)
        self._slot_of[now] = slot
        slot.origin = Origin.REQUEST

    def _join(self, slot: Slot, mention: Mention) -> None:
        slot.current.add(mention)
        self._slot_of[mention] = slot
