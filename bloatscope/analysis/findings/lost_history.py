"""Truncation or compaction dropped turns of the conversation."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from bloatscope.analysis.evidence.actions import is_idempotent
from bloatscope.analysis.evidence.commitments import Commitment, CommitmentKind, find_commitments, find_missing
from bloatscope.analysis.evidence.cuts import Cut
from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo
from bloatscope.text.marks import Mark
from bloatscope.text.terms import measure_likeness
from bloatscope.text.wording import format_count, format_list, quote_text, shorten
from bloatscope.tokens.ledger import Ledger
from ingest.model import Kind, Role

KIND = "lost-history"
INFO = KindInfo(
    title="Lost history",
    harm=Harm.RISK,
    one="Dropped from the conversation: {subject}",
    many="Earlier turns were dropped {count} times",
    advice="Before dropping old turns, carry over the goal, permissions, constraints and completed actions "
    "in a short state that is always sent.",
    trim="working-state",
    by_harm={Harm.NOTE: ("A summary took the place of {subject}", "Summaries took the place of turns {count} times")},
)
_LISTED = (CommitmentKind.GOAL, CommitmentKind.PERMISSION, CommitmentKind.CONSTRAINT, CommitmentKind.ACTION)
# A sliding window cuts at nearly every call, which is one story.
_SAME_STORY = 5
_EDITED = 0.6
_MOST_MARKS = 20


def detect(context: RunContext) -> Iterator[Finding]:
    stories: dict[str, list[list[tuple[Cut, list[int]]]]] = defaultdict(list)
    for cut in context.cuts:
        if turns := _list_dropped_turns(context, cut):
            told = stories[context.ledger.run.call(cut.call).thread]
            if not told or cut.call - told[-1][-1][0].call > _SAME_STORY:
                told.append([])
            told[-1].append((cut, turns))
    for thread, told in stories.items():
        held = _index_commitments(context.ledger, thread)
        for story in told:
            yield _report(context.ledger, story, held)


def _list_dropped_turns(context: RunContext, cut: Cut) -> list[int]:
    """List the turns that went. A shortened result, an edited message or a retried ending is not one."""
    run, words = context.ledger.run, context.references.terms
    turns = [
        at
        for at in cut.dropped
        if run.blocks[at].role is not Role.SYSTEM and run.blocks[at].kind in (Kind.TEXT, Kind.TOOL_CALL)
    ]
    if not turns or (
        all(run.blocks[at].role is Role.USER for at in turns) and not _opened_conversation(context.ledger, cut, turns)
    ):
        return []
    if len(turns) <= 2:
        turns = [
            at
            for at in turns
            if not any(
                measure_likeness(words(at), words(new)) >= _EDITED and _is_edited_in_place(context.ledger, cut, new)
                for new in cut.entered
            )
        ]
    return turns


def _opened_conversation(ledger: Ledger, cut: Cut, turns: list[int]) -> bool:
    """Tell whether the conversation began with the dropped message. Other lone ones are passing notes."""
    blocks = ledger.run.blocks
    spoken = (at for at in ledger.run.call(cut.previous).positions() if blocks[at].role is not Role.SYSTEM)
    now = (at for at in ledger.run.call(cut.call).positions() if blocks[at].role is not Role.SYSTEM)
    opening = next(now, None)
    return next(spoken, None) == turns[0] and opening is not None and blocks[opening].role is not Role.USER


def _is_edited_in_place(ledger: Ledger, cut: Cut, position: int) -> bool:
    """Tell whether a new block stands before one that was already sent, and so is not a new turn."""
    positions = ledger.run.call(cut.call).positions()
    return any(at < position and at not in cut.entered for at in positions[positions.index(position) :])


def _index_commitments(ledger: Ledger, thread: str) -> dict[int, list[Commitment]]:
    sent = dict.fromkeys(
        at for number in ledger.lifetimes.threads[thread] for at in ledger.lifetimes.step(number).entered
    )
    held = defaultdict(list)
    for item in find_commitments(ledger, list(sent)):
        if item.duty in _LISTED:
            held[item.mark.position].append(item)
    return held


def _report(ledger: Ledger, story: list[tuple[Cut, list[int]]], held: dict[int, list[Commitment]]) -> Finding:
    lost: list[Commitment] = []
    for cut, turns in story:
        # Nobody can tell what an encrypted summary holds.
        if cut.summary is not None and ledger.run.blocks[cut.summary].kind is not Kind.TEXT:
            continue
        if cut.summary is not None:
            # A summary need not list each edit: the files still show them, and none does harm if it is made again.
            turns = [at for at in turns if not is_idempotent(ledger.tool(at) or "")]
        if at_stake := [item for position in turns for item in held.get(position, ())]:
            lost += find_missing(at_stake, ledger, ledger.run.input(ledger.run.call(cut.call)))
    lost.sort(key=lambda item: _LISTED.index(item.duty))
    first, last = story[0][0], story[-1][0]
    dropped = [position for _, turns in story for position in turns]
    blocks = ledger.run.blocks
    tokens = sum(
        ledger.size_in(cut.previous, (at for at in cut.dropped if blocks[at].role is not Role.SYSTEM))
        for cut, _ in story
    )
    when = f"At call {first.call}" if first is last else f"From call {first.call} to {last.call}"
    fate = "dropped" if first.summary is None else "replaced by a summary"
    size = format_count(len(dropped), "turn")
    parts = [f"{when}, {size} ({tokens:,} tokens) {'was' if len(dropped) == 1 else 'were'} {fate}."]
    names = []
    for kind in _LISTED:
        if texts := list(dict.fromkeys(item.text for item in lost if item.duty is kind)):
            shown = [shorten(text, 120) if kind is CommitmentKind.ACTION else quote_text(text, 160) for text in texts]
            ended = format_list(shown).endswith((".”", "?”", "!”", "…”"))
            parts.append(f"Lost {kind}{'s' * (len(texts) > 1)}: {format_list(shown)}{'.' * (not ended)}")
            names.append("the goal" if kind is CommitmentKind.GOAL else format_count(len(texts), kind))
    return Finding(
        kind=KIND,
        subject=format_list(names, len(_LISTED)) or size,
        call=first.call,
        last_call=ledger.lifetimes.threads[ledger.run.call(first.call).thread][-1],
        detail=" ".join(parts),
        evidence=tuple(item.mark for item in lost[:_MOST_MARKS]) or (Mark(dropped[0]),),
        harm=_rate(lost, summarised=first.summary is not None),
    )


def _rate(lost: list[Commitment], *, summarised: bool) -> Harm:
    """A summary is meant to leave out finished business, and one that kept all that we can name did its job."""
    if not summarised:
        return Harm.INCIDENT if lost else Harm.RISK
    if not lost:
        return Harm.NOTE
    return Harm.INCIDENT if lost[0].duty is CommitmentKind.GOAL else Harm.RISK
