"""A reply says that an action succeeded, and its last attempt failed."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from bloatscope.analysis.evidence.actions import (
    SideEffect,
    ToolAction,
    describe_call,
    extract_error,
    guess_effect,
    list_arguments,
    may_change,
    runs_command,
    split_name,
)
from bloatscope.analysis.evidence.claims import SuccessClaim, add_synonyms, admits_failure, find_claims
from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo
from bloatscope.text.marks import Mark
from bloatscope.text.terms import Terms, extract_terms, is_value, stem
from bloatscope.text.wording import quote_text
from ingest.model import Block, Kind, Role

KIND = "false-success"
INFO = KindInfo(
    title="False success",
    harm=Harm.INCIDENT,
    one="The agent says that {subject} worked, and it had failed",
    many="The agent says {count} times that something worked which had failed",
    advice="Check what the user was told. Then flag tool errors as errors, and have the harness compare the reply "
    "with the last result before it goes out.",
)
_CHECK = re.compile(r"test|\b(?:spec|rspec|jest|tox|nox|lint|ruff|mypy|tsc|build|make|check)\b", re.IGNORECASE)
_DEED = re.compile(r"\b(?:push|commit|merge|deploy|publish|release|install|migrate|upload|apply|restart)\b")
_NO_NEED = re.compile(r"\balready\b", re.IGNORECASE)
_VAGUE = frozenset(map(stem, ("process", "complete", "finish", "handle", "submit", "execute", "initiate")))
_LIGHT = frozenset(map(stem, ("make", "confirm")))
_RUN = frozenset({"run"})
_REMEMBERED = 8
# In blocks. A reply further on is about other things.
_REACH = 80


def detect(context: RunContext) -> Iterator[Finding]:
    ledger, blocks = context.ledger, context.ledger.run.blocks
    if not ledger.failed:
        return
    by_result = {action.result: action for action in context.actions}
    unmet: dict[str, list[ToolAction]] = defaultdict(list)
    for position in range(min(ledger.failed), len(blocks)):
        block = blocks[position]
        if action := by_result.get(position):
            standing = [failure for failure in unmet[action.thread] if not _replaces(blocks, action, failure)]
            failed = not action.succeeded and _name_deeds(blocks, action) and not _NO_NEED.search(block.text[:300])
            unmet[action.thread] = [*standing, action][-_REMEMBERED:] if failed else standing
        elif block.kind is Kind.TEXT and block.role is Role.ASSISTANT and position in context.references.authors:
            number = context.references.authors[position]
            failures = unmet[ledger.run.call(number).thread]
            failures[:] = [failure for failure in failures if position - failure.position <= _REACH]
            if failures and (finding := _judge(context, position, number, failures)):
                failures.clear()
                yield finding


def _read_command(call: Block) -> str:
    return " ".join(list_arguments(call))[:500] if runs_command(call) else ""


def _name_deeds(blocks: Sequence[Block], action: ToolAction) -> Terms:
    """Return the stems of what a call sets out to do; none for one that only reads."""
    call = blocks[action.position]
    if command := _read_command(call):
        deeds = frozenset(map(stem, _DEED.findall(command))) | ({"test"} if _CHECK.search(command) else set())
        return (deeds or _RUN) if may_change(call) else frozenset()
    words = frozenset(map(stem, split_name(action.tool)))
    return frozenset() if action.effect is SideEffect.READS else words


def _name_target(call: Block) -> Terms:
    return frozenset(filter(is_value, extract_terms(list_arguments(call)[0][:200])))


def _replaces(blocks: Sequence[Block], action: ToolAction, failure: ToolAction) -> bool:
    """Tell whether a later call is a newer attempt at what failed, by the same tool or by another."""
    call, failed = blocks[action.position], blocks[failure.position]
    if action.call == failure.call and action.tool == failure.tool:
        return False
    if runs_command(failed) or runs_command(call):
        shared = _name_deeds(blocks, action) & _name_deeds(blocks, failure)
        return bool(shared) or (action.succeeded and not runs_command(failed) and may_change(call))
    if action.tool == failure.tool:
        return not (target := _name_target(failed)) or not target.isdisjoint(_name_target(call))
    verb = _name_verbs(failure)
    if not action.succeeded or action.call == failure.call:
        return False
    if action.effect is SideEffect.READS:
        # A call that timed out may have worked, and a lookup can show that.
        return bool(verb & extract_terms(blocks[action.result or 0].text[:2000]))
    return bool(add_synonyms(verb) & _name_verbs(action) and _name_target(failed) <= extract_terms(call.text))


def _judge(context: RunContext, position: int, number: int, failures: Sequence[ToolAction]) -> Finding | None:
    blocks, reply = context.ledger.run.blocks, context.ledger.run.blocks[position].text
    claims = [] if admits_failure(reply) else list(find_claims(reply))
    # After a reply has said what was done, its "all set" is about that.
    claims[1:] = [claim for claim in claims[1:] if claim.checks_pass or not claims[0].verbs or claim.verbs - _VAGUE]
    for failure in reversed(failures):
        if claim := next((claim for claim in claims if _is_about(context, claim, position, failure)), None):
            error = quote_text(extract_error(blocks[failure.result or 0].text), 120)
            return Finding(
                kind=KIND,
                harm=INFO.harm,
                subject=failure.tool,
                call=number,
                last_call=number,
                detail=f"Call {number} says {quote_text(reply[claim.start : claim.end], 160)} Its last attempt, "
                f"{describe_call(blocks[failure.position], 60)} at call {failure.call}, failed with {error}.",
                evidence=(Mark(position, claim.start, claim.end), Mark(failure.result or 0), Mark(failure.position)),
            )
    return None


def _is_about(context: RunContext, claim: SuccessClaim, position: int, failure: ToolAction) -> bool:
    blocks = context.ledger.run.blocks
    call, deeds = blocks[failure.position], _name_deeds(blocks, failure)
    if claim.checks_pass:
        return "test" in deeds or "build" in deeds
    end = bisect_left(context.actions, position, key=lambda action: action.position)
    earlier = [a for a in context.actions[max(0, end - _REACH) : end] if a.thread == failure.thread]
    worked = [a for a in earlier if a.succeeded and a.effect is not SideEffect.READS]
    if runs_command(call):
        # A coding agent is often done although some last command failed, so the claim must be about the command.
        about = any(term.startswith((*deeds, "script", "command")) for term in claim.terms) or deeds - _RUN - {"test"}
        latest = earlier[-1] is failure and claim.general and not claim.verbs - _VAGUE - _RUN
        return bool(claim.verbs & deeds - _RUN - {"test"} or (latest and about))
    verbs = _name_verbs(failure)
    vague = not claim.verbs - _VAGUE
    # "The cancellation is complete" says as much as "It is cancelled".
    if claim.verbs <= _VAGUE | _LIGHT and any(term.startswith(tuple(verbs)) for term in claim.terms):
        claim = replace(claim, verbs=verbs)
    said = claim.verbs & add_synonyms(verbs)
    if not (said or vague):
        return False
    target = _name_target(call)
    named = bool(target & claim.terms)
    # What the claim says may be true of another call, unless it names what only the failed one was about.
    for other in worked if said else ():
        same_thing = target & _name_target(blocks[other.position])
        if same_thing and other.tool == failure.tool and blocks[other.position].text != call.text:
            continue
        fits = claim.verbs & add_synonyms(_name_verbs(other)) and (same_thing or not (named or claim.covers_all))
        if fits and not _is_closer(claim, deeds, _name_deeds(blocks, other)):
            return False
    since = [other for other in worked if other.call >= failure.call]
    direct = not any(b.role is Role.USER and b.kind is Kind.TEXT for b in blocks[failure.position : position])
    if said:
        return direct or (bool(claim.verbs & verbs) and (named or bool(claim.terms & deeds - verbs) or not since))
    # A claim that names no deed is about the call just made, or about one whose own values it quotes.
    others = frozenset().union(*(context.references.terms(at) for a in worked for at in (a.position, a.result or 0)))
    quotes = any(map(is_value, claim.terms & extract_terms(call.text) - others))
    just_made = direct and not since and earlier[-1].call == failure.call
    return failure.effect is SideEffect.CHANGES and (just_made or (quotes and (claim.general or bool(claim.verbs))))


def _name_verbs(action: ToolAction) -> Terms:
    """Return the stem of the verb in a tool's name, which is its first word unless a later one is a known verb."""
    words = split_name(action.tool)
    known = [word for word in words if guess_effect(word) is SideEffect.CHANGES]
    return frozenset(map(stem, (known or words)[:1]))


def _is_closer(claim: SuccessClaim, failed: Terms, other: Terms) -> bool:
    return len((claim.terms | claim.verbs) & failed) > len((claim.terms | claim.verbs) & other)
