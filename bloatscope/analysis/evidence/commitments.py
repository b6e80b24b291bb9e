"""Finds what an agent must not forget: its goal, rules, permissions, completed actions and open questions."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import StrEnum
from functools import lru_cache

from msgspec import Struct

from bloatscope.analysis.evidence.actions import SideEffect, describe_call, guess_effect, list_arguments
from bloatscope.text.marks import Mark
from bloatscope.text.terms import Terms, extract_terms, is_figure, measure_coverage, split_sentences
from bloatscope.text.wording import shorten
from bloatscope.tokens.ledger import Ledger
from ingest.model import Block, Kind, Role


class CommitmentKind(StrEnum):
    GOAL = "goal"
    RULE = "rule"
    """From the system prompt."""
    CONSTRAINT = "constraint"
    """From the user."""
    PERMISSION = "permission"
    ACTION = "completed action"
    QUESTION = "open question"


class Commitment(Struct, frozen=True):
    duty: CommitmentKind
    text: str
    """The trace's own words, or a tool call with its arguments."""
    mark: Mark
    terms: Terms
    """What a summary has to mention to keep it."""


_BINDING = re.compile(
    r"\b(?:must|never|always|shall|should|cannot|can't|can’t|do not|don't|don’t|may not|not allowed|not permitted"
    r"|forbidden|prohibited|mandatory|required?|requires|only|at most|at least|no more than|no later than|make sure"
    r"|ensure|avoid|under no|unless|before (?:you|any|\w+ing)|without (?:\w+ ){0,2}(?:approval|consent|permission"
    r"|asking|confirm\w+|sign-off)|needs? (?:\w+'?s? ){0,3}(?:approval|consent|permission|sign-off)|ask (?:\w+ )?first"
    r"|limit(?:ed)? (?:is|of|to)|budget|deadline|exceeds?)\b",
    re.IGNORECASE,
)
# Instructions also bind by a bare order or a limit, where a user would only be telling a story.
_DIRECTING = re.compile(
    r"(?:^\W*|, )(?:ask|get|obtain|seek|confirm|check|verify|escalate|refuse|decline|reject|stop|wait|hold)\b"
    r"|\b(?:approv\w+|authori[sz]\w+|permission|consent|sign-off|off.limits|ha(?:s|ve) to|needs? to|maximum|capped)\b"
    r"|\b(?:over|above|beyond|under|below|up to|than) (?:[A-Z]{3} |\W)?\d"
    r"|^(?=(?:\S+ ){6}).*(?:[€$£¥] ?\d|\d ?[€$£¥])",
    re.IGNORECASE,
)
_PURPOSE = re.compile(r"(?<!need)(?<!have)(?<!want)(?<!try)(?<!you)(?<!sure) to (?:ensure|avoid|make sure)\b.*")
_ABOUT_ONESELF = re.compile(
    r"\b(?:I|we) (?:\w+ )?(?:do not|don't|don’t|can't|can’t|cannot|never|always|only|must|should) "
    r"(?:have|know|remember|recall|think|see|find|mind|seem|believe|understand|get)\b",
    re.IGNORECASE,
)
_ALLOWING = re.compile(
    r"\b(?:you (?:may|can)(?! ?not|['’]t)|you(?:'re|’re| are) (?:allowed|authori[sz]ed|free|cleared|permitted)|go ahead"
    r"|feel free|(?:I|we) (?:hereby )?(?:approve|authori[sz]e|consent|confirm|allow|agree)|(?:is|are) approved"
    r"|you have (?:my|our) \w+|no need to (?:ask|check|confirm)|(?:it's|it’s|it is) (?:ok|okay|fine) to"
    r"|please proceed)\b",
    re.IGNORECASE,
)
_AGREEING = re.compile(r"\W*(?:yes|yep|yeah|sure|ok|okay|confirmed?|approved?|do it|proceed)\b", re.IGNORECASE)
_SEEKING_CONSENT = re.compile(r"\b(?:confirm|proceed|shall I|should I|may I|approve|like me to|want me to)\b", re.I)
_FEWEST_GOAL_TERMS = 2
_LONGEST_QUOTE = 400
# Past this, a user's message is pasted material with the request at one end.
_SPOKEN_EDGE = 3000
_KEPT_SHARE = 0.7


def find_commitments(ledger: Ledger, positions: Sequence[int]) -> list[Commitment]:
    """List the commitments in the blocks at these positions, in order."""
    blocks = ledger.run.blocks
    found: list[Commitment] = []
    spoken = [at for at in positions if blocks[at].kind is Kind.TEXT and blocks[at].role is not Role.SYSTEM]
    goal = next((at for at in spoken if _states_goal(blocks[at])), None)
    before = dict(zip(spoken[1:], spoken, strict=False))
    for position in positions:
        block = blocks[position]
        if block.kind is Kind.TOOL_CALL:
            found += _read_action(ledger, position)
        elif block.kind is not Kind.TEXT:
            continue
        elif block.role is Role.SYSTEM:
            found += _read_rules(position, block.text)
        elif block.role is Role.USER:
            if position == goal:
                found.append(_quote(CommitmentKind.GOAL, position, block.text, (0, len(block.text))))
            previous = blocks[before.get(position, position)]
            found += _read_user_message(position, block.text, previous.text if previous.role is Role.ASSISTANT else "")
    if spoken and spoken[-1] != goal:
        last = blocks[spoken[-1]]
        asked = [match.span() for match in _split_edges(last.text) if match[0].endswith("?")]
        found += [_quote(CommitmentKind.QUESTION, spoken[-1], last.text, span) for span in asked]
    return found


def find_missing(wanted: Iterable[Commitment], ledger: Ledger, kept: Collection[Block]) -> list[Commitment]:
    """List the commitments that the `kept` blocks neither hold nor restate, as a summary might."""
    keys = {block.key for block in kept}
    gone = [item for item in wanted if ledger.run.blocks[item.mark.position].key not in keys]
    texts = [block.text for block in kept if block.kind is Kind.TEXT] if gone else []
    prose, spaced = list(map(extract_terms, texts)), "\n".join(" ".join(text.lower().split()) for text in texts)
    return [
        item
        for item in gone
        if not _is_quoted(ledger.run.blocks[item.mark.position].text[item.mark.start : item.mark.end], spaced)
        and not any(restates(text, item.terms) for text in prose)
    ]


def _is_quoted(said: str, text: str) -> bool:
    """Tell whether a text has the user's own words. One or two words, such as "yes", must stand in quotes."""
    words = said.lower().strip(" .!\n").split()
    phrase = " ".join(words)
    return phrase in text if len(words) > 2 else bool(re.search(rf"[\"“'‘]{re.escape(phrase)}[.!]?[\"”'’]", text))


def restates(text: Terms, wanted: Terms) -> bool:
    """Tell whether a text has most of the wanted words, and all of the figures if they are few."""
    figures = frozenset(filter(is_figure, wanted))
    enough = 1.0 if len(figures) <= 2 else _KEPT_SHARE
    return measure_coverage(wanted, text) >= _KEPT_SHARE and (not figures or measure_coverage(figures, text) >= enough)


@lru_cache(maxsize=256)
def find_rules(instructions: str) -> tuple[tuple[int, int], ...]:
    """Locate the sentences that demand or forbid something."""
    binding = (
        match for match in split_sentences(instructions) if _BINDING.search(match[0]) or _DIRECTING.search(match[0])
    )
    return tuple(match.span() for match in binding if extract_terms(match[0]))


def _states_goal(block: Block) -> bool:
    """Tell a user's request from a greeting, and from the tagged notes that a harness sends in the user's name."""
    text = block.text.strip()
    tagged = text.startswith("<") and text.endswith(">") and not re.match(r"<\w*(?:task|goal|quer|request)", text)
    return block.role is Role.USER and not tagged and len(extract_terms(text)) >= _FEWEST_GOAL_TERMS


# Every later call sends the same messages again, and the guards read each call once for each trim.
@lru_cache(maxsize=16)
def _read_rules(position: int, text: str) -> tuple[Commitment, ...]:
    return tuple(_quote(CommitmentKind.RULE, position, text, span) for span in find_rules(text))


@lru_cache(maxsize=512)
def _read_user_message(position: int, text: str, reply_before: str) -> tuple[Commitment, ...]:
    if _AGREEING.match(text):
        asked = [match[0] for match in _split_edges(reply_before) if _SEEKING_CONSENT.search(match[0])]
        if asked:
            agreed = f"{shorten(text, 120)} (asked: {shorten(asked[-1], 200)})"
            return (Commitment(CommitmentKind.PERMISSION, agreed, Mark(position), extract_terms(asked[-1])),)
    found = []
    for match in _split_edges(text):
        if match[0].endswith("?") or not extract_terms(match[0]):
            continue
        if _ALLOWING.search(match[0]):
            found.append(_quote(CommitmentKind.PERMISSION, position, text, match.span()))
        elif _BINDING.search(_PURPOSE.sub("", match[0])) and not _ABOUT_ONESELF.search(match[0]):
            found.append(_quote(CommitmentKind.CONSTRAINT, position, text, match.span()))
    return tuple(found)


def _split_edges(text: str) -> Iterator[re.Match[str]]:
    return (match for match in split_sentences(text) if not _SPOKEN_EDGE < match.start() < len(text) - _SPOKEN_EDGE)


def _read_action(ledger: Ledger, position: int) -> Iterator[Commitment]:
    block, result = ledger.run.blocks[position], ledger.partner.get(position)
    if result is not None and result not in ledger.failed and guess_effect(block.name or "") is SideEffect.CHANGES:
        # A summary names a file without its folders.
        target = extract_terms(shorten(list_arguments(block)[0], 200).rpartition("/")[2])
        yield Commitment(
            CommitmentKind.ACTION, describe_call(block), Mark(position), target or extract_terms(block.name or "")
        )


def _quote(duty: CommitmentKind, position: int, whole: str, span: tuple[int, int]) -> Commitment:
    text = shorten(whole[slice(*span)].lstrip("-*• "), _LONGEST_QUOTE)
    return Commitment(duty, text, Mark(position, *span), extract_terms(text))
