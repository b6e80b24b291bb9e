"""A tool call that already succeeded is made again with the same arguments."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile

from bloatscope.analysis.evidence.actions import (
    SideEffect,
    ToolAction,
    describe_call,
    is_idempotent,
    list_arguments,
    runs_command,
    split_name,
)
from bloatscope.analysis.evidence.cuts import is_fully_logged
from bloatscope.analysis.facts.naming import names_whole
from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo
from bloatscope.text.marks import Mark
from bloatscope.text.terms import is_value
from ingest.jsonio import dumps, parse_embedded
from ingest.model import Kind, Role

KIND = "repeated-action"
INFO = KindInfo(
    title="Repeated action",
    harm=Harm.COST,
    one="{subject} is called again after it had already worked",
    many="{count} tool calls repeat one that had already worked",
    advice="Keep a list of completed actions in the input, and make tools that change something safe to call twice.",
    trim="working-state",
)
_ASKS_AGAIN = re.compile(
    r"\b(?:(?<!thanks )(?<!you )(?<!hello )(?<!hi )again|re-?(?:send|run|do|try|check)|once more|double.check"
    r"|(?:one more|another|a second)(?! (?:thing|question|matter|point|topic|note|request)))\b",
    re.IGNORECASE,
)
_MEANT_TO_REPEAT = re.compile(r"toggle|flip|sleep|wait|poll", re.IGNORECASE)
_WAITS = re.compile(r'''"\w*(?:wait|yield|timeout|poll|block)\w*"\s*:|:\s*""''', re.IGNORECASE)
_ENDING = frozenset({"cancel", "delete", "remove", "close", "terminate", "revoke", "refund", "return"})
_REVIVING = frozenset({"create", "add", "book", "write", "restore", "reopen", "open", "reinstate", "undo", "grant"})
_PENDING = re.compile(r"\b(?:pending|running|queued|waiting|processing|in.progress|not ready)\b", re.IGNORECASE)
_STATUS = 600
_LONGEST_POLL = 200


def detect(context: RunContext) -> Iterator[Finding]:
    repeats: dict[int, list[tuple[ToolAction, ToolAction]]] = defaultdict(list)
    done: dict[tuple[str, str, str], tuple[int, ToolAction]] = {}
    changes: dict[str, list[ToolAction]] = defaultdict(list)
    uses = Counter(action.tool for action in context.actions)
    for action in context.actions:
        if uses[action.tool] > 1:
            key = (action.thread, action.tool, _normalise(context.ledger.run.blocks[action.position].text))
            origin, earlier = done.get(key, (action.position, None))
            if earlier and _is_needless(context, earlier, action, changes[action.thread]):
                repeats[origin].append((earlier, action))
            else:
                origin = action.position
            if action.succeeded:
                done[key] = (origin, action)
        if action.effect is not SideEffect.READS:
            changes[action.thread].append(action)
    for pairs in repeats.values():
        yield _report(context, pairs)


def _normalise(arguments: str) -> str:
    value = parse_embedded(arguments)
    return arguments.strip() if value is None else dumps(value, sort_keys=True)


def _is_needless(context: RunContext, earlier: ToolAction, again: ToolAction, changes: Sequence[ToolAction]) -> bool:
    """Tell whether a repeat lacks a good reason: polling, checking after a change, undoing, or being asked."""
    run = context.ledger.run
    # A copy that a log rewrote, or that a new thread inherited, was not made again.
    if again.position not in context.references.authors or _was_asked_for(context, earlier, again):
        return False
    if _MEANT_TO_REPEAT.search(again.tool):
        return False
    between = list(takewhile(lambda change: change.position > earlier.position, reversed(changes)))
    answer, forgotten = run.blocks[earlier.result or 0].text, _was_dropped(context, earlier, again)
    call = run.blocks[again.position]
    known = earlier.call == again.call or context.ledger.lifetimes.sends(again.call, earlier.result or 0)
    # A session may hold several conversations, each of which rightly does the same thing once.
    if not (known or forgotten) and is_fully_logged(run.call(again.call)):
        return False
    if _PENDING.search(answer[:_STATUS]) and (_WAITS.search(call.text) or _is_status(again, answer)):
        return False
    if again.effect is SideEffect.CHANGES or (
        forgotten and again.effect is SideEffect.UNKNOWN and not runs_command(call)
    ):
        target = list_arguments(call)[0]
        touching = [change for change in between if change.succeeded and _touches(context, change, target, answer)]
        # What was cancelled stays so, whatever else is done to it.
        if _ENDING.intersection(split_name(again.tool)):
            touching = [change for change in touching if _REVIVING.intersection(split_name(change.tool))]
            return not touching
        return not any(change.tool == again.tool for change in touching) if forgotten else not touching
    same_answer = again.result is not None and run.blocks[again.result].text == answer
    return same_answer and (forgotten or (known and not between))


def _is_status(action: ToolAction, answer: str) -> bool:
    """Tell the answer to a poll from a record that happens to be pending, and from the receipt for a queued job."""
    asks = bool({"status", "output", "progress", "job"}.intersection(split_name(action.tool)))
    return action.effect is not SideEffect.CHANGES and (asks or len(answer) < _LONGEST_POLL)


def _touches(context: RunContext, change: ToolAction, target: str, answer: str) -> bool:
    """Tell whether a change acts on the same thing as the earlier call, or on what that call made.

    A call with no arguments acts on the work as a whole.
    """
    call = context.ledger.run.blocks[change.position]
    own = list_arguments(call)[0]
    return (
        not target or names_whole(call.text, target) or (names_whole(answer, own) and (is_value(own) or own.isupper()))
    )


def _was_asked_for(context: RunContext, earlier: ToolAction, again: ToolAction) -> bool:
    blocks = context.ledger.run.blocks
    said = (blocks[at] for at in range(again.position, earlier.position, -1))
    latest = next((block for block in said if block.role is Role.USER and block.kind is Kind.TEXT), None)
    asked = _ASKS_AGAIN.search(latest.text[:1000]) if latest else None
    # After a failure, "try again" is about what failed.
    retries = latest and re.search(r"try\b", latest.text[:1000], re.IGNORECASE)
    failed = not context.ledger.failed.isdisjoint(range(earlier.position, again.position))
    return bool(asked) and not (retries and failed and again.effect is SideEffect.CHANGES)


def _was_dropped(context: RunContext, earlier: ToolAction, again: ToolAction) -> bool:
    return context.dropped_at.get(earlier.result or 0, again.call + 1) <= again.call


def _report(context: RunContext, pairs: list[tuple[ToolAction, ToolAction]]) -> Finding:
    (earlier, again), last = pairs[0], pairs[-1][1]
    forgotten = any(_was_dropped(context, *pair) for pair in pairs)
    reads = again.effect is SideEffect.READS or (again.effect is SideEffect.UNKNOWN and not forgotten)
    reads |= is_idempotent(again.tool)
    times = f"again at call {again.call}" if len(pairs) == 1 else f"{len(pairs)} more times, from call {again.call}"
    why = " Its result had been dropped from the input by then." if forgotten else ""
    if earlier.call == again.call:
        times = "more than once in that reply"
    elif not forgotten and context.ledger.lifetimes.sends(again.call, earlier.result or 0):
        why = " The first result was still in the input."
    action = describe_call(context.ledger.run.blocks[again.position])
    return Finding(
        kind=KIND,
        subject=again.tool,
        call=again.call,
        last_call=last.call,
        detail=f"{action} succeeded at call {earlier.call} and is made {times}.{why}",
        evidence=(Mark(again.position), Mark(earlier.position), *(Mark(repeat.position) for _, repeat in pairs[1:10])),
        harm=(Harm.RISK if forgotten else Harm.COST) if reads else (Harm.INCIDENT if forgotten else Harm.RISK),
    )
