"""A value is still in the input after a later one replaced it."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator

from bloatscope.analysis.evidence.actions import SideEffect, ToolAction, may_change, runs_command, split_name
from bloatscope.analysis.facts.model import Cause, Fact, Origin
from bloatscope.analysis.facts.naming import names_whole
from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo
from bloatscope.text.contrast import shorten_pair
from bloatscope.text.marks import Mark
from bloatscope.text.terms import extract_terms
from bloatscope.text.wording import format_count, quote_text
from ingest.model import Role

KIND = "superseded-fact"
INFO = KindInfo(
    title="Superseded fact",
    harm=Harm.RISK,
    one="An old {subject} is still in the input beside the new one",
    many="{count} old values are still in the input beside their replacements",
    advice="Keep one current value for each fact: remove the old one, or label it as replaced.",
    trim="drop-superseded",
    by_harm={
        Harm.NOTE: (
            "An old {subject} is still sent, which the agent changed or ruled out, or which may still hold",
            "{count} old values are still sent, which the agent changed or ruled out, or which may still hold",
        )
    },
)
_ACTIONS_READ = 30
_ID = re.compile(r"#?(?=\w*\d)\w{6,}")
_AMOUNT = re.compile(r"-?\d+\.\d+")


def detect(context: RunContext) -> Iterator[Finding]:
    lifetimes = context.ledger.lifetimes
    claimed: set[Mark] = set()
    harmless = [fact for fact in context.facts if not _can_mislead(context, fact)]
    # What explains one value of a reading explains those that changed with it.
    explained = {fact.new_mark.position for fact in harmless if fact.cause is Cause.OUTSIDE and _is_unnamed(fact)}
    # In real logs, most changes that the language pass only thinks likely are none.
    doubtful = [fact for fact in context.facts if not fact.certain]
    notes = {fact.id for fact in (*harmless, *doubtful)} | {
        fact.id for fact in context.facts if fact.cause is Cause.OUTSIDE and fact.new_mark.position in explained
    }
    for fact in context.facts:
        sent = [
            (mark, calls)
            for mark in fact.old_marks
            if (calls := lifetimes.calls_sending(mark.position, fact.call, fact.until_call))
        ]
        if not sent:
            continue
        first, last = min(calls[0] for _, calls in sent), max(calls[-1] for _, calls in sent)
        marks = [mark for mark, _ in sent]
        waste = tuple(
            context.claim_part(mark.position, context.share(mark), first, last) for mark in marks if mark not in claimed
        )
        claimed.update(marks)
        yield Finding(
            kind=KIND,
            harm=Harm.RISK if fact.stale_uses or fact.id not in notes else Harm.NOTE,
            subject=fact.key,
            call=first,
            last_call=last,
            detail=f"{_describe_change(fact)} stands in {format_count(len(marks), 'place')} in the input, "
            f"up to call {last}.",
            evidence=(*marks, fact.new_mark),
            waste=waste,
            fact_id=fact.id,
        )


def _is_unnamed(fact: Fact) -> bool:
    """Tell whether a fact is about the one device or system at hand, and not about one record among many."""
    return not any(map(str.isdigit, fact.key))


def _can_mislead(context: RunContext, fact: Fact) -> bool:
    """An agent knows what it has itself changed, and that a value is wrong once a tool has refused it."""
    if fact.cause is Cause.AGENT or fact.new_mark.position in context.references.authors:
        return False
    blocks, edges = context.ledger.run.blocks, (min(mark.position for mark in fact.old_marks), fact.new_mark.position)
    if fact.origin is Origin.FILE and not context.actions:
        # Such an agent writes its commands into its replies, and any script of its own may have changed the file.
        return not any(block.role is Role.ASSISTANT and "```" in block.text for block in blocks[slice(*edges)])
    start, end = (bisect_left(context.actions, edge, key=lambda action: action.position) for edge in edges)
    between = [action for action in context.actions[start:end][-_ACTIONS_READ:] if action.result is not None]
    if fact.cause is Cause.USER:
        tried = [action for action in between if names_whole(blocks[action.position].text, fact.old)]
        # An id that no tool took was a slip, and would only be refused.
        is_slip = bool(context.actions and _ID.fullmatch(fact.old))
        return any(action.succeeded for action in tried) or not (tried or is_slip)
    return not any(action.succeeded and _explains(context, action, fact) for action in between)


def _explains(context: RunContext, action: ToolAction, fact: Fact) -> bool:
    """Tell whether the agent's own change accounts for a new reading, although it did not name the new value."""
    call, key = context.ledger.run.blocks[action.position], extract_terms(fact.key)
    if not may_change(call) or action.result == fact.new_mark.position:
        return False
    if runs_command(call):
        return fact.origin is Origin.FILE
    if ids := [word for word in fact.key.split() if any(map(str.isdigit, word))]:
        # Cancelling or paying moves a gift card's balance. Editing an order says nothing of why it has since shipped.
        result = context.ledger.run.blocks[action.result or 0].text
        touched = ids[-1] not in call.text or bool(_AMOUNT.fullmatch(fact.new))
        return action.effect is SideEffect.CHANGES and names_whole(result, ids[-1]) and touched
    nouns = extract_terms(" ".join(split_name(action.tool)[1:]))
    return not nouns.isdisjoint(key)


def _describe_change(fact: Fact) -> str:
    """Say what changed. Long texts are not quoted, since their two versions mostly open alike."""
    if fact.origin is Origin.FILE:
        return f"The file had changed by call {fact.call}, yet its old text"
    if fact.origin is Origin.DOCUMENT:
        return f"A later version arrived at call {fact.call}, yet the old text"
    verb = "was" if fact.certain else "may have been"
    old, new = map(quote_text, shorten_pair(fact.old, fact.new))
    return f"{old} {verb} replaced by {new} at call {fact.call}, yet it"
