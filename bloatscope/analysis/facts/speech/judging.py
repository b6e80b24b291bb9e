"""Decides which earlier value, if any, a newly stated one replaces.

The more values are in play, the more the wording has to say: a short turn is taken at face value, while in a long
one the cue and the value must stand together.
"""

from __future__ import annotations

from enum import IntEnum

from bloatscope.analysis.facts.speech import cues, roles
from bloatscope.analysis.facts.speech.candidate import Candidate
from bloatscope.analysis.facts.speech.presuming import followed, presumed, respelt
from bloatscope.analysis.facts.speech.scene import Scene
from bloatscope.analysis.facts.speech.slots import Slot
from bloatscope.analysis.facts.speech.turns import Mention, Speaker, Stance
from bloatscope.analysis.facts.values.model import CONTACTS, MONEY, WORDS, ValueKind


class Evidence(IntEnum):
    NONE = 0
    FOLLOWED = 1  # no wording, but the agent went on with the new value in the old one's place
    PRESUMED = 2  # no wording, but there is one value that it could replace, and no sign of a second thing
    CUED = 3  # "actually", "move it to", or an answer to "is that right?"
    MISTAKE = 4  # "I meant", "scratch that", "instead"
    NAMED = 5  # the old value is named and rejected


def judged(scene: Scene, mention: Mention, slots: list[Slot]) -> list[tuple[Candidate, Evidence]]:
    """The slots whose value the mention may replace."""
    if mention.value.sort is ValueKind.NAME and any(slot.current.matches(mention.value) for slot in slots):
        # A place that is known in another role: the way back, or the next leg.
        slots = [slot for slot in slots if slot in scene.repeated or len(slot.values) > 1]
    candidates = [
        Candidate(scene, mention, slot)
        for slot in slots
        if slot.admits(mention) and not slot.current.matches(mention.value)
        if slot.current.mentions[0].turn is not scene.turn
    ]
    found = [(candidate, evidence) for candidate in candidates if (evidence := _evidence(candidate))]
    if not found and (only := presumed(candidates)):
        found = [(only, Evidence.PRESUMED)]
    return [] if found and (scene.refused(mention) or found[0][0].upheld) else found


def _evidence(pair: Candidate) -> Evidence:
    evidence = _wording(pair)
    if not evidence or not _open_to_change(pair):
        return Evidence.NONE
    if evidence is Evidence.NAMED or (_same_thing(pair, evidence) and not pair.side_by_side):
        return evidence
    return Evidence.NONE


def _wording(pair: Candidate) -> Evidence:
    mention, slot, turn = pair.mention, pair.slot, pair.turn
    own = turn.speaker is Speaker.ASSISTANT
    if own and not (mention.near(cues.OWN_MISTAKE) and pair.recent):
        return Evidence.NONE
    mistake = own or mention.near(cues.MISTAKE) or mention.beside(cues.INSTEAD)
    if any(_set_against(other, mention, mistake) for other in pair.repeats) or _succeeds(pair):
        return Evidence.NAMED
    if not all(_only_discussed(other, mention, mistake) for other in pair.repeats) or _quoted_within(pair):
        return Evidence.NONE
    if mistake:
        evidence = Evidence.MISTAKE
    elif pair.in_recap and (not cues.ASSENT.match(turn.lower) or "but " in turn.lower):
        return Evidence.CUED
    elif slot.settled is not None and pair.sort not in CONTACTS and not mention.beside(cues.CHANGE_VERB):
        evidence = Evidence.CUED if mention.beside(cues.CHANGE) and mention.directed else Evidence.NONE
    elif mention.near(cues.CHANGE) or _denies(pair) or _restates(pair):
        evidence = Evidence.CUED
    else:
        evidence = Evidence.FOLLOWED if followed(pair) else Evidence.NONE
    return Evidence.NONE if evidence and _adds(pair, mistake) else evidence


def _set_against(old: Mention, new: Mention, mistake: bool) -> bool:
    """The turn rejects the old value, and the new one is placed so as to be its alternative."""
    apart = abs(old.sentence_number - new.sentence_number)
    if old.stance is not Stance.REJECTED or (apart > 1 and not (new.turn.brief and (mistake or new.directed))):
        return False
    if cues.MOVED_TO.match(old.tail) and cues.MOVED_FROM.search(old.lead) and (apart or new.start < old.start):
        return False
    if ValueKind.CHOICE in (new.value.sort, old.value.sort):
        return old.value.units == new.value.units
    if new.value.sort not in (ValueKind.NAME, ValueKind.CODE):
        return True
    adjacent = min(abs(new.start - old.end), abs(old.start - new.end)) <= len(", rather than the ")
    placed = new.frame == old.frame or not new.before.strip() or mistake
    return adjacent or new.directed or (new.turn.brief and placed)


def _succeeds(pair: Candidate) -> bool:
    """Of the two names in "Ida has handed over to Raj", the one that is new takes the other's place."""
    if not (pair.sort is pair.slot.value.sort is ValueKind.NAME and pair.repeats):
        return False
    gone = pair.turn.brief and " " in pair.mention.text and any(cues.SETBACK.match(old.tail) for old in pair.repeats)
    if not (gone or pair.mention.beside(cues.SUCCESSION)):
        return False
    return pair.both_proper and sum(other.value.sort is ValueKind.NAME for other in pair.scene.fresh) == 1


def _only_discussed(old: Mention, new: Mention, mistake: bool) -> bool:
    """A turn that names the old value beside the new one mostly means both."""
    if old.start > new.start or cues.KEEPING.search(old.clause):
        return False
    return old.stance is not Stance.STATED or (mistake and old.before != new.before[: len(old.before)])


def _quoted_within(pair: Candidate) -> bool:
    """The old value is still there as part of another, as a postcode is of an address."""
    code = pair.slot.value.parts
    holders = (other for other in pair.turn.mentions if other.value.sort is ValueKind.ADDRESS)
    return pair.sort is ValueKind.CODE and any(code in other.text.lower() for other in holders)


def _denies(pair: Candidate) -> bool:
    if pair.distance != 1 or not pair.turn.brief:
        return False
    contradicts = pair.counts_the_same and pair.turn.lower[: pair.mention.start] in ("it's ", "it is ")
    return contradicts or bool(cues.DENIAL.match(pair.turn.lower))


def _restates(pair: Candidate) -> bool:
    """One role has one value: "my budget is 500" replaces "my budget is 400" with no further wording."""
    if pair.sort in CONTACTS and (pair.same_role or pair.mention.directed):
        return True
    subject = roles.stems(pair.mention.subject)
    return bool(subject) and any(roles.stems(other.subject) == subject for other in pair.slot.mentions)


def _adds(pair: Candidate, mistake: bool) -> bool:
    """The value is of a second thing, or of one that stays as it is."""
    mention = pair.mention
    if pair.in_recap:
        return False
    if cues.ANOTHER.search(mention.lead):
        return True
    if mention.directed:
        return False
    if not mistake and (mention.is_subject or (pair.called_since and mention.near(cues.ALSO))):
        return True
    if not mistake and (pair.limit_beside_value or (pair.sort in WORDS and mention.lead.lstrip().startswith("also"))):
        return True
    if cues.KEEPING.search(mention.before) and not pair.changes_back:
        return True
    return bool(cues.ADDITION.search(mention.clause)) or (not mistake and mention.near(cues.AS_WELL))


def _open_to_change(pair: Candidate) -> bool:
    """What the assistant reported, such as an item's colour or price, stays true when the user asks for another."""
    if pair.slot.from_user or pair.turn.speaker is Speaker.ASSISTANT or pair.sort in CONTACTS:
        return True
    if pair.in_recap or pair.mention.near(cues.DISPUTE):
        return True
    if pair.sort in WORDS or MONEY in pair.slot.value.units or not pair.turn.brief:
        return False
    return pair.distance <= 3 and (pair.mention.directed or bool(pair.repeats) or pair.mention.beside(cues.INSTEAD))


def _same_thing(pair: Candidate, evidence: Evidence) -> bool:
    """Without the old value named, something else must tie the new one to this slot."""
    mention, slot, turn = pair.mention, pair.slot, pair.turn
    if not pair.same_argument:
        if any(roles.conflict(slot.tags, echo.tags) for echo in pair.echoes if echo.field):
            return False
        if slot.arguments and pair.passed and not pair.in_recap and evidence <= Evidence.CUED:
            return False
    if evidence <= Evidence.CUED and not (pair.in_recap or pair.same_argument):
        answers = pair.scene.asked_for(pair.sort) and not (mention.directed or pair.about or pair.same_role)
        if (answers and evidence is Evidence.CUED) or pair.of_someone_else:
            return False
    tied = pair.in_recap or pair.same_argument or pair.about or pair.same_role
    if not tied:
        if pair.about_another:
            return False
        close = pair.recent or (turn.brief and (mention.directed or pair.counts_the_same))
        if pair.sort not in CONTACTS and not (close and (mention.directed or turn.brief)):
            return False
    if pair.sort in WORDS:
        return _same_kind_of_name(pair, evidence)
    if pair.sort is ValueKind.CODE:
        return _same_kind_of_code(pair, evidence)
    if pair.sort is ValueKind.NUMBER:
        return _same_quantity(pair, evidence)
    if pair.sort is ValueKind.DATE and slot.current.matches(mention.value) is None:
        return pair.in_recap or mention.directed or evidence is Evidence.MISTAKE
    return True


def _same_quantity(pair: Candidate, evidence: Evidence) -> bool:
    mention, slot = pair.mention, pair.slot
    if not (mention.value.units and slot.value.units):
        if mention.after[1:2].isdigit():
            return False
        if (
            (pair.about and not mention.value.units)
            or pair.same_argument
            or (pair.in_recap and MONEY not in slot.value.units and pair.echoes)
        ):
            return True
        return not mention.value.units and (mention.directed or (evidence is Evidence.MISTAKE and pair.alike_in_size))
    if MONEY not in slot.value.units or pair.in_recap or pair.same_argument:
        return True
    # Conversations hold many amounts, so a shared word elsewhere in the sentence is not enough.
    named = not slot.topic(near=True).isdisjoint(roles.stems(mention.subject))
    return named or (pair.recent and (mention.directed or evidence is Evidence.MISTAKE))


def _same_kind_of_code(pair: Candidate, evidence: Evidence) -> bool:
    if evidence is Evidence.MISTAKE:
        return pair.turn.brief or (pair.mention.directed and (pair.about or pair.same_argument or pair.same_frame))
    return (pair.about and pair.mention.directed) or (pair.in_recap and bool(pair.echoes))


def _same_kind_of_name(pair: Candidate, evidence: Evidence) -> bool:
    """A capital letter does not tell a person from a town, so the two must have played the same part."""
    mention, slot = pair.mention, pair.slot
    if pair.sort is not slot.value.sort:
        return pair.same_argument and pair.turn.brief
    if pair.sort is ValueKind.CHOICE:
        return True
    if pair.same_argument:
        return evidence is Evidence.MISTAKE or (pair.recent and (evidence > Evidence.FOLLOWED or pair.turn.brief))
    if evidence is Evidence.FOLLOWED or (slot.arguments and pair.passed) or not pair.turn.brief:
        return False
    alone = pair.both_proper and pair.distance == 1 and mention.clause.strip(" .!") in ("", "the")
    if pair.same_head or (evidence is Evidence.MISTAKE and (alone or respelt(pair))):
        return True
    if pair.in_recap:
        return pair.same_frame or pair.passed or (mention.directed and bool(pair.echoes))
    if pair.about or not (pair.both_proper and pair.recent):
        return pair.about and (pair.same_frame or mention.directed or pair.passed)
    return pair.same_frame and (evidence is Evidence.MISTAKE or (mention.beside(cues.CHANGE) and not slot.arguments))
