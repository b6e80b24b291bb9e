"""Names a slot as a person would: "shipping address", "number of monitors"."""

from __future__ import annotations

from bloatscope.analysis.facts.speech import roles
from bloatscope.analysis.facts.speech.slots import Slot
from bloatscope.analysis.facts.values.model import CONTACTS, MONEY, PERCENT, ValueKind

_NOUNS = {MONEY: "amount", PERCENT: "percentage", "version": "version"}
_SAYS_ITS_KIND = {"budget", "fee", "limit", "deadline", "rate", "deposit", "salary", "rent", "balance", *roles.GENERIC}


def key_of(slot: Slot) -> str:
    value, tags = slot.value, slot.tags
    sort = value.sort
    if sort in CONTACTS:
        owner = tags.get("owner", "own")
        role = tags.get("purpose") or tags.get("line")
        return " ".join(filter(None, ("" if owner == "own" else f"{owner.capitalize()}'s", role, sort.value)))
    counted = [mention for mention in slot.mentions if sort is ValueKind.NUMBER and mention.value.units]
    counted = [mention for mention in counted if mention.value.units.isdisjoint({MONEY, PERCENT, "duration", "size"})]
    if slot.arguments and (not counted or len(slot.arguments[0].field.split()) > 1):
        return slot.arguments[0].field
    if counted:
        things = counted[0].text.lower().split(maxsplit=1)[1:] or [min(counted[0].value.units)]
        return counted[0].value.label or f"number of {things[0]}"
    if sort is ValueKind.CHOICE:
        return min(value.units)
    noun = next((_NOUNS[unit] for unit in value.units if unit in _NOUNS), sort.value)
    subject = next((mention.subject for mention in slot.mentions if mention.subject), ())[-2:]
    if subject:
        return " ".join(subject if subject[-1] in _SAYS_ITS_KIND or sort is ValueKind.NAME else (*subject, noun))
    if sort is ValueKind.CODE and (frame := next(iter(roles.content(slot.mentions[0].frame)), None)):
        return frame
    if sort is ValueKind.NAME and "way" in tags:
        return tags["way"]
    return f"{tags['when']} {noun}" if "when" in tags else noun
