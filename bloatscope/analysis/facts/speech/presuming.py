"""People often correct a value with no word for it: "Finance got back to me, we only have 9,500"."""

from __future__ import annotations

import re
from difflib import SequenceMatcher

from bloatscope.analysis.facts.naming import ToolKind, action_of
from bloatscope.analysis.facts.speech import cues, roles
from bloatscope.analysis.facts.speech.candidate import Candidate
from bloatscope.analysis.facts.speech.scene import is_recap
from bloatscope.analysis.facts.speech.turns import Speaker, Stance
from bloatscope.analysis.facts.values.model import CONTACTS, WORDS, ValueKind
from bloatscope.analysis.facts.values.when import FROM_WORD

_MOST_NEW_WORDS = 1
_RESPELT = 0.75
_FIRST_WORD = re.compile(r"\W*(?:(?:please|can you|could you|just|now)\W+)*([a-z]+)")


def presumed(candidates: list[Candidate]) -> Candidate | None:
    """The one value that the user has given for such a thing, if nothing suggests a second thing."""
    if not candidates or not _says_little_else(candidates[0]) or cues.KEEPING.search(candidates[0].mention.before):
        return None
    rivals = [pair for pair in candidates if _in_play(pair)]
    if len(rivals) > 1:
        rivals = [pair for pair in rivals if _singled_out(pair)]
    if len(rivals) != 1:
        return None
    (pair,) = rivals
    fitting = _fits(pair) and _nothing_new(pair) and _old_is_left_behind(pair)
    return pair if fitting and _has_a_sign(pair) and not pair.side_by_side else None


def _has_a_sign(pair: Candidate) -> bool:
    """A correction comes with a reason, or the agent takes it up. A bare "we have used $3,200" is only news."""
    mention = pair.mention
    rest = pair.turn.lower.replace(mention.before + mention.text.lower() + mention.after, "")
    if any(roles.content(rest)) or not any(roles.content(mention.clause)):
        return True
    return mention.directed or bool(pair.echoes) or pair.turn.says(cues.CHANGE) or pair.turn.says(cues.DENIAL)


def followed(pair: Candidate) -> bool:
    """The agent read the new value back, or passed it on, in the old one's place."""
    slot = pair.slot
    if not (pair.turn.brief and pair.recent and slot.settled is None and slot.from_user):
        return False
    if (not slot.arguments and pair.called_since) or pair.mention.is_subject or not pair.echoes:
        return False
    if slot.arguments:
        return pair.same_argument and not pair.looked_up
    if (order := cues.NEW_ORDER.match(pair.mention.lead)) and roles.stems(roles.content(order[1])) - pair.topic:
        return False
    echo = pair.echoes[0]
    if not (echo.field or is_recap(echo.turn, pair.scene.turns)):
        return False
    # The old value must have gone: one in other words, such as "tomorrow", would leave the question open.
    return all(other is echo or slot.current.matches(other.value) is False for other in echo.turn.mentions)


def _says_little_else(pair: Candidate) -> bool:
    mention, turn = pair.mention, pair.turn
    if turn.speaker is not Speaker.USER or not turn.brief or pair.scene.answers_question:
        return False
    if pair.called_since and mention.near(cues.ALSO):
        return False
    if cues.FALLBACK.match(mention.lead) or cues.SO_FAR.search(mention.before + mention.tail):
        return False
    if (
        cues.ALSO.search(mention.sentence)
        or turn.says(cues.AS_WELL)
        or cues.ADDITION.search(mention.lead + mention.after)
    ):
        return False
    return mention.sentence.rstrip()[-1:] != "?" or mention.directed or mention.beside(cues.PROPOSING)


def _in_play(pair: Candidate) -> bool:
    slot = pair.slot
    if slot.value.sort is not pair.sort:
        return False
    if pair.sort in CONTACTS:
        return slot.from_user
    if slot.settled is not None or not slot.from_user or not (pair.recent or pair.counts_the_same):
        return False
    return not slot.arguments or not pair.passed or (pair.same_argument and not pair.looked_up)


def _singled_out(pair: Candidate) -> bool:
    if pair.sort is ValueKind.NAME:
        return respelt(pair) or _same_noun(pair) or bool(pair.repeats) or pair.about
    clause = roles.stems(roles.content(pair.mention.clause))
    named = not clause.isdisjoint(pair.slot.topic(near=True))
    return pair.same_role or pair.counts_the_same or named or bool(pair.repeats)


def _fits(pair: Candidate) -> bool:
    mention, old = pair.mention, pair.slot.value
    if pair.sort is ValueKind.DATE:
        return pair.slot.current.matches(mention.value) is False and mention.value.parts.relative != "today"
    if pair.sort is ValueKind.NUMBER:
        if mention.value.units and old.units:
            return pair.counts_the_same or pair.alike_in_size
        return not mention.value.units and pair.alike_in_size and _stands_alone(pair)
    if pair.sort is ValueKind.CODE:
        series = mention.value.parts[:2].isalpha() and mention.value.parts[:2] == old.parts[:2]
        if pair.turn.says(cues.SETBACK) and series:
            return True
        return mention.directed or (pair.turn.says(cues.CHANGE) and (pair.about or respelt(pair)))
    if pair.sort is ValueKind.NAME:
        framed = pair.same_frame and pair.turn.says(cues.CHANGE)
        return pair.both_proper and (mention.directed or framed or respelt(pair))
    return True


def _stands_alone(pair: Candidate) -> bool:
    """In "give it 60" or "we're at 64", what the number counts goes without saying."""
    mention = pair.mention
    closes = not mention.tail.strip(" .!") and pair.distance <= 2 and pair.slot.value.parts > 1
    return (closes and mention.frame not in ("on", "in")) or bool(cues.STANDS_AT.search(mention.before))


def _nothing_new(pair: Candidate) -> bool:
    """Its clause names no other thing, and gives no new order."""
    mention = pair.mention
    if pair.sort in (ValueKind.NUMBER, ValueKind.TIME) and cues.QUALIFIED.match(mention.before):
        return False
    if mention.is_subject or pair.about_another or pair.of_someone_else:
        return False
    if cues.DONE.search(pair.slot.mentions[0].before) and not mention.directed:
        return False
    if mention.directed:
        return True
    if pair.limit_beside_value:
        return False
    clause = (mention.start - len(mention.before), mention.end + len(mention.after))
    if any(
        other is not mention and other.value.sort in (*WORDS, ValueKind.CODE) and clause[0] <= other.start < clause[1]
        for other in pair.scene.fresh
        if len(other.text) > 3
    ):
        return False
    new_words = roles.stems(word for word in roles.content(mention.clause) if word not in FROM_WORD) - pair.topic
    opening = _FIRST_WORD.match(mention.before)
    if opening and (action_of(opening[1]) is not ToolKind.UNKNOWN or roles.stems(opening.groups()) & new_words):
        return pair.sort is ValueKind.CHOICE
    if pair.sort is not ValueKind.DATE and (pair.turn.says(cues.SETBACK) or _names_its_owner(pair)):
        return True
    return len(new_words) <= _MOST_NEW_WORDS + (pair.sort in CONTACTS or pair.counts_the_same)


def _names_its_owner(pair: Candidate) -> bool:
    """Its clause names someone or something that the old value's clause named."""
    names = (other for other in pair.turn.mentions if other.value.sort is ValueKind.NAME and other is not pair.mention)
    named = roles.stems(
        word for other in names if other.text.lower() in pair.mention.clause for word in other.value.parts
    )
    return not named.isdisjoint(pair.slot.topic(near=True))


def _old_is_left_behind(pair: Candidate) -> bool:
    """If the turn names the old value, it is to say what is wrong with it before giving the new one."""
    return all(
        old.end < pair.mention.start - len(pair.mention.before)
        and not cues.KEEPING.search(old.clause)
        and (old.stance is not Stance.STATED or roles.stems(roles.content(old.clause)) - pair.topic)
        for old in pair.repeats
    )


def respelt(pair: Candidate) -> bool:
    old, new = pair.slot.current.mentions[0].text.lower(), pair.mention.text.lower()
    if pair.sort is ValueKind.NAME and " " not in new:
        return any(SequenceMatcher(None, word, new).ratio() >= _RESPELT for word in old.split())
    return SequenceMatcher(None, old, new).ratio() >= _RESPELT


def _same_noun(pair: Candidate) -> bool:
    """The Starter plan, then the Business plan."""
    heads = [next(iter(roles.content(other.after[:20])), None) for other in (pair.mention, pair.slot.mentions[0])]
    return heads[0] is not None and heads[0] == heads[1]
