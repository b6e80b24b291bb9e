"""Finds what an agent asks the user for, and whether a user's message gives it. It reads English only."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct

from bloatscope.text.terms import split_sentences


class Question(Struct, frozen=True):
    phrase: str
    """Such as `account number`."""
    start: int
    end: int


class UserAnswer(Struct, frozen=True):
    ask: Question
    value: str
    start: int
    end: int


_REQUEST = re.compile(
    r"\b(?:(?:provide|share|give|tell|send|enter|supply|remind|resend|repeat|specify|state|confirm|paste|type)"
    r"(?: (?:me|us))?(?: (?:with|of|over))?|let (?:me|us) (?:know|have)"
    r"|(?:may|can|could) (?:i|we) (?:please |just )?(?:have|get|take|ask(?: for)?)"
    r"|(?:i|we)(?:['’]ll|['’]d| will| would| still| also| just| first)* (?:need|require)(?: is)?"
    r"|what(?:['’]s| is| was| are)|do you (?:have|know))(?: (?:please|again))? (?:your|the|which|what)\b"
    r"|(?:^|[,:—] ?)(?:and |so )?(?:(?:to|from|for|on|under|into) )?(?:which|what)\b(?! (?:would|do|can|else|is|are))"
)
# These ask only if an identifier or a personal detail follows.
_HINT = re.compile(
    r"\b(?:i|we)(?: (?:don['’]t|do not)(?: seem to)? have|(?:['’]m| am| are) missing|(?:['’]ll| will| still)* need)"
    r" (?:your|the|an?)\b|^(?:and )?your\b(?=[\w ]{3,30}(?:, please)?\?)"
)
_LEAD_IN = re.compile(r"^(?:next,|if you (?:can|could|would))")
_RARE_CUE = re.compile(r" (?:kindly|require|you could|missing|don['’]t have|do not have)")
# Any of these means that the agent wants something other than what it has, or is not asking yet.
_OTHER = re.compile(
    r"\b(?:new|another|other|different|correct|valid|updated|alternat\w+|additional|second|each|exact|full|complete"
    r"|double.check|remaining|next|if|or|whether)\b"
)
_PHRASE_END = re.compile(
    r"\b(?:so|for|to|of(?! birth)|on|in|at|that|which|you|i|we|is|are|was|should|shall|do|does|did|would|will"
    r"|again|please|with|associated|linked|used|as|from|before|once|first|where|when|this|it|handy|and|(?:\w+['’]s))\b|[^\w\s'’-]"
)
_IDENTIFIER = frozenset({"number", "no", "id", "code", "reference", "ref", "identifier"})
_CHOICES = frozenset({"option", "choice", "preference", "preferred", "decision", "confirmation", "reason", "details"})
_DETAILS = frozenset({"address", "email", "iban", "account", "date", "name"})
_CODE = r"[#+]?(?:[A-Z]{2}\d\d(?: [A-Z0-9]{2,4}){3,}|(?:(?=[\w-]*\d)\w[\w-]{3,}|\d{2,3}(?=[ /.]\d\d))(?:[ /.-]\d{2,})*)"
_BY_SHAPE = {
    "email": re.compile(r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+"),
    "iban": re.compile(r"\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b"),
}
_DECLINES = re.compile(r"\b(?:not|no|n['’]t|forgot\w*|unsure|lost|why|what)\b|n['’]t\b|\?", re.IGNORECASE)
_LONGEST_MESSAGE = 4000
_SHORT_ANSWER_WORDS = 8


def find_questions(reply: str) -> list[Question]:
    spoken = split_sentences(reply, max(0, len(reply) - _LONGEST_MESSAGE)) if _may_ask(reply) else ()
    return [
        Question(phrase, *match.span())
        for match in spoken
        if _may_ask(match[0])
        for phrase in _list_requested(match[0])
    ]


def _may_ask(text: str) -> bool:
    return "?" in text or "lease" in text or "need" in text or _RARE_CUE.search(text) is not None


@lru_cache(maxsize=4096)
def _list_requested(sentence: str) -> tuple[str, ...]:
    text = sentence.lower().replace("*", "")
    request = None if _OTHER.search(_LEAD_IN.sub("", text)) else _REQUEST.search(text) or _HINT.search(text)
    if not request:
        return ()
    chooses = request.re is _HINT or request[0].endswith(("which", "what"))
    parts = re.split(r"(?:,|\band\b)+ (?:your|the)\b", text[request.end() :])
    return tuple(filter(None, (_read_phrase(part, chooses=chooses) for part in parts)))


def _read_phrase(text: str, *, chooses: bool) -> str | None:
    """Return the thing that `text` opens with, unless it is a choice, which may differ each time."""
    text = re.sub(r"^(?: your| the)?(?: \w+['’]s\b)?", "", text)
    text = re.sub(r"^ (number|id|code|reference) (?:of|for|on) (?:the|your) (\w+)", r" \2 \1.", text)
    words = _PHRASE_END.split(text, maxsplit=1)[0].split()
    if not 0 < len(words) <= 4 or _CHOICES.intersection(words) or _IDENTIFIER.issuperset(words):
        return None
    return " ".join(words) if words[-1] in _IDENTIFIER or words[-1] in _DETAILS or not chooses else None


def find_answer(message: str, ask: Question, prompts: Sequence[Question]) -> UserAnswer | None:
    """Find what the message gives for `ask`. `prompts` is what the agent asked for just before it."""
    message = message[:_LONGEST_MESSAGE]
    topic = _strip_identifier(ask.phrase)
    if topic in _BY_SHAPE:
        found = _BY_SHAPE[topic].search(message)
        return found and UserAnswer(ask, found[0], *found.span())
    if topic.rpartition(" ")[2] in message.lower() and (found := _compile_statement(ask.phrase).search(message)):
        return UserAnswer(ask, found["value"], *found.span("value"))
    if len(prompts) != 1 or _strip_identifier(prompts[0].phrase) != topic or _DECLINES.search(message):
        return None
    if _names_code(ask.phrase):
        found = re.search(_CODE, message)
        return found and UserAnswer(ask, found[0], *found.span())
    short = len(message.split()) <= _SHORT_ANSWER_WORDS and not re.match(r"\W*(?:yes|ok|okay|sure)\b", message, re.I)
    return UserAnswer(ask, message.strip(" .\n"), 0, len(message)) if short and message.strip(" .\n") else None


def changes_subject(message: str, ask: Question) -> bool:
    """Tell whether the user now speaks of another such thing, as in `my other order`."""
    topic = re.escape(_strip_identifier(ask.phrase).rpartition(" ")[2])
    pattern = rf"\b(?:new|another|other|different|second|wrong|changed?|update)\b(?: \w+){{0,2}} {topic}"
    return bool(re.search(pattern, message[:_LONGEST_MESSAGE], re.IGNORECASE))


def _names_code(phrase: str) -> bool:
    return phrase.rpartition(" ")[2] in _IDENTIFIER


def _strip_identifier(phrase: str) -> str:
    """Reduce `account number` and `account ID` alike to `account`."""
    words = phrase.replace("e-mail", "email").replace("email address", "email").split()
    return " ".join(words[:-1] if len(words) > 1 and words[-1] in _IDENTIFIER else words)


@lru_cache(maxsize=1024)
def _compile_statement(phrase: str) -> re.Pattern[str]:
    """Build a pattern for statements such as `my account is 4471-22` or `date of birth: 3 May`."""
    if _names_code(phrase) or phrase == "account":
        topic = re.escape(_strip_identifier(phrase).rpartition(" ")[2])
        label = rf"(?: (?:{'|'.join(sorted(_IDENTIFIER))})\b\.?)?"
        link = r"(?:(?: (?:for|of|on|with|to)(?: \w+){1,4})?(?: is| was|,? it['’]s| will be))?[ :#,(=*`—–-]+"
        after = rf"(?=(?i: (?:is|as) (?:my|our|the) (?:\w+ )?{topic}\b))"
        return re.compile(rf"(?P<label>(?i:\b{topic}{label}{link}))?(?<![\w-])(?P<value>{_CODE})(?(label)|{after})")
    stated = rf"(?i:\b(?:my|our|the) {re.escape(phrase)}(?: is|:) (?!not\b|wrong|incorrect))"
    return re.compile(stated + r"(?P<value>[A-Z\d#+$€£](?:[^.,;!?\n]|[.,](?=\w)){1,60})")
