"""Names a spoken fact as a person would: "shipping address", "number of desks"."""

from __future__ import annotations

import re

from bloatscope.analysis.facts.language.arguments import Arguments
from bloatscope.analysis.facts.language.links import Mention
from bloatscope.analysis.facts.naming import spell_out
from bloatscope.analysis.facts.tense import find_sentence
from bloatscope.analysis.facts.values.lexicon import CHOICES, list_content_words
from bloatscope.analysis.facts.values.model import CONTACTS, MONEY, PERCENT, ValueKind
from bloatscope.analysis.facts.values.scanner import to_lower

_SUBJECT = re.compile(
    r"((?:[a-z-]+ ){0,2}[a-z-]+)(?: (?:is|are|was|will be|should be)(?: on| at| now)?|'s| ?[:=]) \W?$"
)
_PURPOSES = {"billing": re.compile(r"\b(?:bill|invoic)"), "shipping": re.compile(r"\b(?:ship|deliver)")}
_MEASURES = {MONEY: "amount", PERCENT: "percentage", "duration": "duration", "size": "size", "version": "version"}
_VAGUE_FIELDS = ("q", "query", "command", "value", "text", "name", "to", "id")


def name_fact(arguments: Arguments, old: Mention, new: Mention) -> str:
    """Name it by a tool's argument that took the old value, by what a sentence says it is, or by its kind."""
    value = old.value or new.value
    leads, tails = zip(*(find_sentence(to_lower(it.passage.text), it.start, it.end) for it in (old, new)), strict=True)
    if value and value.sort in CONTACTS:
        purposes = (name for lead in leads for name, cue in _PURPOSES.items() if cue.search(lead))
        return f"{next(purposes, '')} {value.sort.value}".strip()
    passed = arguments.find_last(old, new.mark.position)
    if passed and passed.field not in _VAGUE_FIELDS:
        return spell_out(passed.field)
    subjects = (list_content_words(match[1])[-2:] for lead in leads if (match := _SUBJECT.search(lead)))
    subject = next(filter(None, subjects), [])
    if value and value.sort in (ValueKind.DATE, ValueKind.TIME):
        return " ".join(dict.fromkeys([*subject, value.sort.value]))
    if subject:
        return " ".join(subject)
    if value is None:
        return CHOICES.get(tuple(old.text.lower().split()), "choice")
    if measure := next((name for unit, name in _MEASURES.items() if unit in value.units), None):
        return measure
    said = (" ".join([it.text, *tail.split()[:1]]) for it, tail in zip((old, new), tails, strict=True))
    counted = list_content_words(" ".join(said))
    plural = next((word for word in counted if word.endswith("s") or word == "people"), None)
    return value.label or (f"number of {plural}" if plural and value.sort is ValueKind.NUMBER else value.sort.value)
