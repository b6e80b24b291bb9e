"""Finds the sentences in which an agent says that an action worked. It reads English only."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec import Struct

from bloatscope.text.terms import Terms, extract_terms, split_sentences, stem

_IRREGULAR = {"sent": "send", "paid": "pay", "made": "make", "wrote": "write", "written": "write", "bought": "buy"}
_IRREGULAR |= {"sold": "sell", "built": "build", "ran": "run", "set": "set", "reset": "reset", "put": "put"}
_PAST = rf"(?P<verb>[a-z]{{2,}}ed|{'|'.join(_IRREGULAR)})\b"
_ADVERBS = r"(?:(?:now|just|also|all|both|already|been|\w+ly|gone ahead and|went ahead and) )*"
_DONE = re.compile(
    rf"(?:\b(?:i|we)(?:['’]ve| have)? |(?:\b(?:is|are|was|were|been)|['’]s|['’]re) |\bsuccessfully )(?!all set)"
    rf"{_ADVERBS}{_PAST}"
    rf"(?:[^,]{{0,60}}? and {_ADVERBS}(?P<second>[a-z]{{2,}}ed|sent|paid)\b)?"
)
# "Booked seat 4A." and "Payment sent."
_CLIPPED = re.compile(
    rf"^\W*(?!all set)(?:done\W+)?(?:(?:[\w#-]+ ){{1,3}}(?=\w+(?: successfully)?\W*$))?{_PAST}(?! by\b)"
)
_WORKED = re.compile(
    r"^\W*(?:all )?done\b|\ball set\b|\bsuccessful(?:ly)?\b|\bsucceeded\b|\b(?:went|gone) through\b|\btaken care of\b"
    r"|\b(?:is|are|['’]s) (?:now )?(?:done|complete|live|confirmed|on (?:its|the|their) way)\b"
)
_PASSING = re.compile(
    r"\b(?:tests?|suite|specs?|checks?|build|lint(?:er)?)\b(?: \w+){0,3} "
    r"(?:pass(?:es|ed|ing)?|green|succe(?:eds|eded|ssful(?:ly)?))\b"
)
_ALL = re.compile(r"\b(?:both|all|every|each)\b(?! set)")
_UNSURE = re.compile(
    r"n['’]t\b|\b(?:not|never|no longer(?! need)|nothing|if|once|until|unless|whether|would|should|could|might"
    r"|to be|will|ll|can be|ensure|make sure|to (?:confirm|verify|check)|let me|let['’]s|tried|attempted)\b"
)
_AFTERTHOUGHT = re.compile(
    r"[;—]| - |(?<=\w) (?:since|when|because|before|after) |, (?:and|so) (?:you|it|the)\b| and (?:will|should)\b"
)
_ADMITS = re.compile(
    r"\b(?:unable|(?:could|can|did|was|were|has|have|is)(?: ?not|n['’]t|['’]t) (?!hesitate|worry|need)|unfortunately"
    r"|(?<!previously )(?<!that )(?<!which )fail(?:ed|s|ure)|still fail\w*|(?:an|the same|this) error"
    r"|errors? (?:occ|pers)|(?:an|a|a technical) (?:issue|problem)|declined|denied|rejected|timed out|blocked"
    r"|insufficient|not (?:possible|found))"
)
_SYNONYMS = [
    frozenset(map(stem, words.split()))
    for words in (
        "send email mail message notify post forward dispatch invite",
        "update modify change edit set replace patch apply write save switch upgrade",
        "book reserve schedule create place order",
        "create add insert register open file submit log record save write",
        "delete remove drop clear",
        "cancel canceled cancelled terminate",
        "pay charge transfer wire",
        "refund reimburse credit issue",
        "deploy publish release upload",
    )
]
_LONGEST_REPLY = 6000


class SuccessClaim(Struct, frozen=True):
    start: int
    end: int
    verbs: Terms
    """The stems of what it says was done."""
    terms: Terms
    general: bool
    """It says that something worked, as in "All set", which may be about whatever was done last."""
    checks_pass: bool
    covers_all: bool


def find_claims(reply: str) -> Iterator[SuccessClaim]:
    for sentence in split_sentences(reply[:_LONGEST_REPLY]):
        text = sentence[0].lower().replace("*", "")
        # What follows a dash or a semicolon is often a promise or an offer, which takes nothing back.
        asks, text = "?" in text, _AFTERTHOUGHT.split(text)[0]
        if asks or _UNSURE.search(text):
            continue
        said = [verb for found in _DONE.finditer(text) for verb in found.groups() if verb]
        said += [found["verb"]] if (found := _CLIPPED.match(text)) and not sentence.start() else []
        verbs = frozenset(stem(_IRREGULAR.get(verb, verb)) for verb in said)
        general, passing = bool(_WORKED.search(text)), bool(_PASSING.search(text))
        if verbs or general or passing:
            yield SuccessClaim(*sentence.span(), verbs, extract_terms(text), general, passing, bool(_ALL.search(text)))


def admits_failure(reply: str) -> bool:
    return bool(_ADMITS.search(reply[:_LONGEST_REPLY].lower()))


def add_synonyms(verbs: Terms) -> Terms:
    return verbs.union(*(group for group in _SYNONYMS if group & verbs))
