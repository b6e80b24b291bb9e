"""Walks through a conversation and keeps track of which value each slot has."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence

from bloatscope.facts.model import Mark, Origin
from bloatscope.facts.speech import cues, roles
from bloatscope.facts.speech.conversation import CallTurn
from bloatscope.facts.speech.judging import Evidence, Scene, implied_change, is_recap, judge, refused
from bloatscope.facts.speech.requests import changed_arguments
from bloatscope.facts.speech.slots import Held, Slot, Slots, outlasts_task
from bloatscope.facts.speech.sources import Sources
from bloatscope.facts.speech.turns import Mention, Speaker, Stance, Turn
from bloatscope.facts.thread import Thread
from bloatscope.facts.values.model import CONTACTS, WORDS, Sort, comparable, same

_MOST_LOOSE = 80
_MOST_STATED = 16
_UNDO_TURNS = 6
_INTRODUCTION = 100


class Tracker:
    def __init__(self, thread: Thread, turns: Sequence[Turn]) -> None:
        self.thread, self.turns = thread, turns
        self.slots = Slots()
        self._slot_of: dict[Mention, Slot] = {}
        self._loose: deque[Mention] = deque(maxlen=_MOST_LOOSE)
        """What the assistant said of its own accord. It gets a slot only if it is corrected."""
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
        repeated: dict[Slot, list[Mention]] = {}
        fresh = []
        for mention in turn.mentions:
            slot = self.slots.holding(mention)
            if slot is None and mention.stance is Stance.REJECTED:
                slot = self._adopt(mention)
            if slot and (slot.settled is None or outlasts_task(slot) or mention.stance is not Stance.STATED):
                repeated.setdefault(slot, []).append(mention)
            elif mention.stance is Stance.STATED:
                fresh.append(mention)
        fresh = fresh[:_MOST_STATED]
        scene = Scene(self.turns, turn, repeated)
        changed = self._apply_changes(scene, fresh) if turn.index else set()
        changed |= {slot for mention in fresh if (slot := self._announced(scene, mention))}
        for slot, mentions in repeated.items():
            for mention in mentions:
                if slot not in changed and mention.stance is Stance.STATED:
                    self._join(slot, mention)
        for mention in fresh:
            if mention not in self._slot_of:
                slot = self.slots.holding(mention)
                if slot and slot.settled is None:
                    self._join(slot, mention)
                else:
                    self._slot_of[mention] = self.slots.open(mention)
        if not changed and self._changed and turn.says(cues.REVERT):
            self._revert(turn, repeated)

    def _apply_changes(self, scene: Scene, fresh: list[Mention]) -> set[Slot]:
        options = []
        for mention in fresh:
            for slot in (*self.slots.like(mention.value), *self._just_said(scene, mention)):
                evidence, score = judge(scene, mention, slot)
                if evidence:
                    options.append((score, evidence, mention, slot))
        options.sort(key=lambda option: -option[0])
        changed: set[Slot] = set()
        decided: set[Mention] = set()
        for score, evidence, mention, slot in options:
            if mention in decided or slot in changed:
                continue
            decided.add(mention)
            if any(o[0] == score and o[2] is mention and o[3] is not slot and o[3] not in changed for o in options):
                continue
            self._change(slot, mention, firm=evidence > Evidence.FOLLOWED)
            changed.add(slot)
        return changed

    def _change(self, slot: Slot, mention: Mention, *, firm: bool) -> None:
        if slot not in self.slots.like(slot.value):
            self.slots.keep(slot)
        slot.change(mention, firm=firm)
        self._slot_of[mention] = slot
        self._changed.append(slot)

    def _announced(self, scene: Scene, mention: Mention) -> Slot | None:
        """ "The limit is now 500" replaces what the instructions or a document gave."""
        if not (written := self._sources.replaced_by(mention)):
            return None
        if slot := self._slot_of.get(mention):
            if slot.values[-2].matches(written[0].value) and len(slot.values) == 2:
                slot.values[0].mentions[:0] = written
            return slot
        if refused(scene, mention, []) or any(slot.values[0].matches(written[0].value) for slot in self._changed[-8:]):
            return None
        slot = _slot_from([*written, *(other for other in self._loose if same(other.value, written[0].value))])
        self._change(slot, mention, firm=True)
        return slot

    def _just_said(self, scene: Scene, mention: Mention) -> list[Slot]:
        """A value of the assistant's own that this may correct, if there is only one that it could be."""
        turn, sort = scene.turn, mention.value.sort
        own = turn.speaker is Speaker.ASSISTANT
        if sort in WORDS or not (own or sort in CONTACTS or turn.says(cues.DISPUTE) or mention.directed):
            return []
        rivals = [other for other in self._loose if turn.index - other.turn.index <= (4 if own else 1)]
        rivals = [other for other in rivals if comparable(other.value, mention.value)]
        if any(same(other.value, mention.value) for other in rivals):
            return []
        if subject := roles.stems(mention.subject):
            rivals = [other for other in rivals if subject & roles.stems(roles.content(other.clause))] or rivals
        if not rivals or not all(same(other.value, rivals[0].value) for other in rivals):
            return []
        return [_slot_from(rivals)] if rivals[0].stance is Stance.STATED else []

    def _adopt(self, rejected: Mention) -> Slot | None:
        said = [other for other in self._loose if same(other.value, rejected.value) and other.stance is Stance.STATED]
        if not said:
            return None
        slot = _slot_from(said)
        self.slots.keep(slot)
        return slot

    def _revert(self, turn: Turn, repeated: dict[Slot, list[Mention]]) -> None:
        """ "Go back to the original" names no value."""
        slot, cue = self._changed[-1], cues.REVERT.search(turn.lower)
        stated = any(mention.stance is Stance.STATED for mention in repeated.get(slot, ()))
        rest = turn.lower[cue.end() : cue.end() + 30] if cue else ""
        thing = roles.stems(list(roles.content(rest.split(",")[0].split(".")[0]))[:1])
        if thing and thing.isdisjoint(slot.topic()):
            return
        if cue and not stated and turn.index - slot.current.mentions[0].turn.index <= _UNDO_TURNS:
            earlier = slot.values[0 if cue[0].endswith(("original", "first")) else -2]
            mark = Mark(turn.position, *cue.span())
            slot.values.append(Held(earlier.mentions[:1], list(earlier.spellings), reverts=mark))

    def _reply(self, turn: Turn) -> None:
        if turn.index and turn.mentions and turn.says(cues.OWN_MISTAKE):
            self._own_correction(turn)
        unknown = []
        for mention in turn.mentions:
            if mention in self._slot_of:
                continue
            slot = self.slots.holding(mention)
            if slot and (slot.settled is None or outlasts_task(slot) or self._reports(slot, turn)):
                self._join(slot, mention)
            elif not self._stale(mention):
                unknown.append(mention)
        if not unknown or not turn.index or not is_recap(turn, self.turns) or len(unknown) > _MOST_STATED:
            self._loose += unknown
            return
        for mention in unknown:
            slot = self._reworded(mention) or self.slots.holding(mention)
            if slot and slot.settled is None:
                self._join(slot, mention)
            elif slot := implied_change(self.turns, mention, self.slots):
                self._change(slot, mention, firm=False)
            elif mention.stance is Stance.STATED:
                self.slots.open(mention)

    def _own_correction(self, turn: Turn) -> None:
        repeated: dict[Slot, list[Mention]] = {}
        fresh = []
        for mention in turn.mentions[:_MOST_STATED]:
            slot = self.slots.holding(mention) or (self._adopt(mention) if mention.stance is Stance.REJECTED else None)
            if slot:
                repeated.setdefault(slot, []).append(mention)
            elif mention.stance is Stance.STATED and mention.value.sort not in WORDS:
                fresh.append(mention)
        self._apply_changes(Scene(self.turns, turn, repeated), fresh)

    def _reports(self, slot: Slot, turn: Turn) -> bool:
        return all(other.speaker is not Speaker.USER for other in self.turns[slot.settled : turn.index][:8])

    def _reworded(self, mention: Mention) -> Slot | None:
        """The user's "the 8th" comes back as "next Friday": the one open date that the turn does not spell out."""
        if mention.value.sort is not Sort.DATE:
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
            else:
                self._stale(mention)
        if earlier := self._requests.get(turn.use.tool):
            for was, now in changed_arguments(self.thread, self.turns, earlier, turn, old_worked=self._worked(earlier)):
                self._changed_request(was, now)
        if turn.use.action.writes and self._worked(turn):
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
        arrival = (
            [mention for mention in other.current.mentions if mention.turn.index > was.turn.index] if other else []
        )
        slot.change((arrival or [now])[0], firm=False)
        for mention in arrival[1:]:
            self._join(slot, mention)
        self._slot_of[now] = slot
        slot.origin = Origin.REQUEST
        self._changed.append(slot)

    def _worked(self, call: Turn) -> bool:
        if not call.use or not self.thread.succeeded(call.use):
            return False
        after = self.turns[call.index + 1 : call.index + 2]
        return not (call.use.action.writes and after and after[0].speaker is Speaker.ASSISTANT and _declines(after[0]))

    def _join(self, slot: Slot, mention: Mention) -> None:
        slot.current.add(mention)
        self._slot_of[mention] = slot

    def _stale(self, mention: Mention) -> bool:
        """Whether the mention is of a replaced value. If it acts on that value, it is noted as a stale use."""
        for slot in self.slots.like(mention.value):
            old = next((held for held in slot.values[-2:-6:-1] if held.matches(mention.value)), None)
            if old and slot.admits(mention) and (slot.settled is None or outlasts_task(slot)):
                if slot.current.firm and _acts_on(mention, slot):
                    old.stale.append(mention)
                return True
        return False


def _slot_from(mentions: list[Mention]) -> Slot:
    slot = Slot(mentions[0])
    for mention in mentions[1:]:
        slot.current.add(mention)
    return slot


def _declines(turn: Turn) -> bool:
    return turn.says(cues.REFUSAL) or turn.says(cues.REGRET)


def _acts_on(mention: Mention, slot: Slot) -> bool:
    if any(slot.current.matches(other.value) is not False for other in mention.turn.mentions if other is not mention):
        return False
    if mention.field:
        return not cues.PAST.search(mention.field) and not mention.field.startswith(("cancel", "remove"))
    if mention.turn.speaker is Speaker.CALL and mention.turn.use and not mention.turn.use.action.writes:
        return False
    # A value on a line of its own belongs to the sentence that introduces it.
    start = max(0, mention.start - _INTRODUCTION) if not mention.lead.strip(" *-") else mention.start
    wording = mention.turn.lower[start : mention.start] + mention.sentence
    discussed = cues.CONTRAST.search(wording) or cues.PAST.search(wording) or mention.turn.says(cues.REFUSAL)
    return mention.stance is Stance.STATED and not discussed
