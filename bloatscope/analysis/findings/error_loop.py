"""A call fails in the same way again and again, with nothing changed that could help."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from bloatscope.analysis.evidence.actions import ToolAction, describe_call, extract_error, may_change, normalise_call
from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo
from bloatscope.text.marks import Mark
from bloatscope.text.wording import format_count, format_money, quote_text
from bloatscope.tokens.ledger import Ledger
from ingest.model import Kind, Role

KIND = "error-loop"
INFO = KindInfo(
    title="Error loop",
    harm=Harm.INCIDENT,
    one="The agent keeps repeating {subject}, which keeps failing",
    many="The agent is stuck {count} times on a call that keeps failing",
    advice="Stop after the second identical failure, and tell the model to try another way or to ask. "
    "Make the error say what to do instead.",
    trim="dedupe",
)
_FEWEST = 3
# Trying again is the cure for these, so it takes more of them, unless the agent never gets through.
_FEWEST_IF_CURED = 6
_PASSING = re.compile(
    r"\b(?:429|50[0234]|529)\b|rate.?limit|too many requests|overloaded|temporar|unavailable|try again|timed? ?out"
    r"|connection (?:refused|reset|error)|not (?:yet )?ready|\bbusy\b",
    re.IGNORECASE,
)
# The values do not matter to these: they are about the shape of the call.
_MALFORMED = re.compile(
    r"missing (?:\d+ )?required|required (?:param|arg|field|prop)|(?:is|field) (?:a )?required|unexpected keyword"
    r"|(?:unknown|no such) (?:tool|function)|(?:tool|function) \S+ (?:not found|does not exist)|not a valid tool"
    r"|invalid json",
    re.IGNORECASE,
)
_INTERVENES = re.compile(
    r"\b(?:fixed|granted|restarted|installed|enabled|renewed|topped up|(?:I|we)(?:['’]ve| have)? (?:just |now )?"
    r"(?!need|want)\w+ed|should (?:work|be \w+) now|(?:try|retry)\b[^.]{0,20}\bnow)\b",
    re.IGNORECASE,
)
_VARYING = re.compile(r"[\w-]*\d[\w:.-]*")
_SHORT_NUMBER = re.compile(r"\d{1,3}")
_EDGE = 1000
_MOST_MARKS = 10


def detect(context: RunContext) -> Iterator[Finding]:
    ledger = context.ledger
    if len(ledger.failed) >= _FEWEST:
        threads = defaultdict(list)
        for action in context.actions:
            if action.result is not None and action.position in context.references.authors:
                threads[action.thread].append(action)
        for actions in threads.values():
            yield from (_report(context, loop) for loop in _find_loops(ledger, actions))
    if any(call.error for call in ledger.run.calls):
        for calls in ledger.lifetimes.threads.values():
            yield from _report_refusals(ledger, calls)


def _find_loops(ledger: Ledger, actions: Sequence[ToolAction]) -> Iterator[list[ToolAction]]:
    blocks = ledger.run.blocks
    streaks: dict[tuple[str, str], list[ToolAction]] = {}
    ended: list[tuple[list[ToolAction], bool]] = []
    checked = 0
    for action in actions:
        call, result = blocks[action.position], blocks[action.result or 0].text
        said = (
            b.text[:_EDGE] for b in blocks[checked : action.position] if b.role is Role.USER and b.kind is Kind.TEXT
        )
        reset, checked = bool(streaks) and any(map(_INTERVENES.search, said)), action.position
        malformed = not action.succeeded and _MALFORMED.search(result[:_EDGE])
        key = action.tool, "" if malformed else normalise_call(call)
        if action.succeeded:
            ended += [(streaks.pop(done), True) for done in {key, (action.tool, "")} & streaks.keys()]
        if reset or (action.succeeded and may_change(call)):
            ended += [(streak, False) for streak in streaks.values()]
            streaks.clear()
        if not action.succeeded:
            streak = streaks.setdefault(key, [])
            if streak and _mask(blocks[streak[-1].result or 0].text) != _mask(result):
                ended.append((streak, False))
                streak = streaks[key] = []
            streak.append(action)
    for streak, cured in [*ended, *((streak, False) for streak in streaks.values())]:
        passing = cured and _PASSING.search(blocks[streak[0].result or 0].text[:_EDGE])
        # Calls that are made at once are one try.
        if len({action.call for action in streak}) >= (_FEWEST_IF_CURED if passing else _FEWEST):
            yield streak


def _mask(error: str) -> str:
    """Blank out times, ids and attempt counters, which differ between two occurrences of one error."""
    text = re.sub(r"(?i)\b(attempt|try|retry|after|in|id:?) #?\w*\d\w*", r"\1", error[:_EDGE] + error[_EDGE:][-_EDGE:])
    return _VARYING.sub(lambda found: found[0] if _SHORT_NUMBER.fullmatch(found[0]) else "", text)


def _report(context: RunContext, loop: Sequence[ToolAction]) -> Finding:
    ledger, first, last = context.ledger, loop[0], loop[-1]
    calls = sorted({action.call for action in loop})
    call, error = ledger.run.blocks[first.position], extract_error(ledger.run.blocks[first.result or 0].text)
    same = len({normalise_call(ledger.run.blocks[action.position]) for action in loop}) == 1
    detail = f"{describe_call(call) if same else first.tool} fails {len(loop):,} times, from call {first.call} to "
    detail += f"{last.call}, each time with {quote_text(error, 160)}."
    passing = _PASSING.search(error)
    detail += " The error may pass in time, which calls for a wait between tries." if passing else ""
    costs = [ledger.count(number).cost for number in calls[1:]]
    if all(costs):
        detail += (
            f" The {format_count(len(costs), 'call')} that repeat it cost {format_money(sum(filter(None, costs)))}."
        )
    return Finding(
        kind=KIND,
        harm=Harm.RISK if passing and len(calls) < _FEWEST_IF_CURED else INFO.harm,
        subject=first.tool,
        call=calls[_FEWEST - 1],
        last_call=last.call,
        detail=detail,
        evidence=tuple(Mark(at) for action in loop[:_MOST_MARKS] for at in (action.result or 0, action.position)),
        waste=tuple(context.claim_block(at) for action in loop[1:] for at in (action.position, action.result or 0)),
    )


def _report_refusals(ledger: Ledger, calls: Sequence[int]) -> Iterator[Finding]:
    """Report a request that the provider itself keeps refusing."""
    for error, group in groupby(calls, lambda number: _mask(ledger.run.call(number).error or "")):
        numbers = list(group)
        if error and len(numbers) >= (_FEWEST_IF_CURED if _PASSING.search(error) else _FEWEST):
            yield Finding(
                kind=KIND,
                harm=INFO.harm,
                subject="a request to the model",
                call=numbers[_FEWEST - 1],
                last_call=numbers[-1],
                detail=f"The provider refuses {len(numbers):,} calls in a row, from call {numbers[0]}, each time with "
                f"{quote_text(ledger.run.call(numbers[0]).error or '', 160)}.",
            )
