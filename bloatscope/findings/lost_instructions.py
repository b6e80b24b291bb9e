"""The system prompt, or a rule in it, is no longer sent; or the provider silently cut the input."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from bloatscope.evidence.commitments import rules
from bloatscope.evidence.cuts import Cut, faithful
from bloatscope.evidence.terms import Terms, coverage, likeness, sentences, terms
from bloatscope.facts.model import Mark
from bloatscope.findings.model import Finding, Harm, KindInfo
from bloatscope.findings.scene import Scene
from bloatscope.ledger import Ledger
from bloatscope.wording import counted, listed, quoted
from ingest.model import Block, Kind, Role

KIND = "lost-instructions"
INFO = KindInfo(
    title="Lost instructions",
    harm=Harm.INCIDENT,
    one="The agent lost {subject}",
    many="The agent lost instructions {count} times",
    advice="Pin the system prompt outside whatever gets trimmed, and keep the input within the server's real limit.",
    trim="restore-instructions",
)
_HANDOVER = re.compile(r"transfer_?to|hand_?off|hand_?over|delegate|switch_?(?:to|agent)", re.IGNORECASE)
_REWORDED = 0.6
_RELATED = 0.3
_SMALLEST_SHORTFALL = 300
_QUOTED_RULES = 3
_PLAIN = (Kind.TEXT, Kind.TOOL_CALL, Kind.TOOL_RESULT, Kind.DOCUMENT)


def detect(scene: Scene) -> Iterator[Finding]:
    reported: set[int] = set()
    for cut in scene.cuts:
        if (finding := _dropped(scene, cut)) and finding.evidence[0].position not in reported:
            reported.add(finding.evidence[0].position)
            yield finding
    for calls in scene.ledger.carry.threads.values():
        yield from _cut_by_provider(scene, calls)


def _instructs(block: Block) -> bool:
    return block.role is Role.SYSTEM and block.kind is Kind.TEXT


def _dropped(scene: Scene, cut: Cut) -> Finding | None:
    ledger, run = scene.ledger, scene.ledger.run
    call = run.call(cut.call)
    gone = [at for at in cut.dropped if _instructs(run.blocks[at]) and scene.references.terms(at)]
    if not gone or not faithful(call) or call.gap or _handed_over(ledger, cut):
        return None
    new = [
        run.blocks[at]
        for at in cut.entered
        if run.blocks[at].kind is Kind.TEXT and run.blocks[at].role is not Role.ASSISTANT
    ]
    lost = [
        Mark(at, *span) for at in gone for span in rules(run.blocks[at].text) if not _kept(run.blocks[at], span, new)
    ]
    if not lost and any(map(_instructs, new)):
        return None
    standing = [at for at in call.positions() if _instructs(run.blocks[at]) and at != cut.summary]
    lost = [
        mark
        for mark in lost
        if not _kept(run.blocks[mark.position], (mark.start, mark.end or 0), [run.blocks[at] for at in standing])
    ]
    before = frozenset().union(*map(scene.references.terms, gone))
    if not lost and (standing or any(coverage(before, terms(block.text)) >= _REWORDED for block in new)):
        return None
    swapped = any(at in cut.entered and likeness(before, scene.references.terms(at)) < _RELATED for at in standing)
    thread = ledger.carry.threads[call.thread]
    back = next(iter(ledger.carry.calls_sending(gone[0], cut.call)), None)
    absent = [number for number in thread if cut.call <= number < (back or len(run.calls) + 1)]
    # One call under other instructions, as when a summary or a title is asked for, loses nothing.
    if swapped and back and len(absent) == 1:
        return None
    # A rule with a figure in it is the likeliest to be broken unseen.
    lost.sort(key=lambda mark: not re.search(r"[^\W\d].*\d", run.blocks[mark.position].text[mark.start : mark.end]))
    quotes = [quoted(run.blocks[mark.position].text[mark.start : mark.end].lstrip("-*• "), 300) for mark in lost]
    if standing:
        subject = counted(len(lost), "rule") + " of its system prompt"
        story = f"The system prompt is {'replaced' if swapped else 'changed'} at call {cut.call}"
    else:
        subject, story = (
            "its system prompt",
            f"The system prompt is sent up to call {cut.previous}, and not at call {cut.call}",
        )
    return Finding(
        kind=KIND,
        subject=subject,
        call=cut.call,
        last_call=absent[-1],
        detail=f"{story}. No longer sent: {listed(quotes, _QUOTED_RULES)}" if lost else f"{story}.",
        evidence=tuple(lost) or tuple(map(Mark, gone)),
        harm=Harm.RISK if swapped else None,
    )


def _kept(old: Block, span: tuple[int, int], blocks: Sequence[Block]) -> bool:
    """A rule whose wording or figure changed was replaced, not lost."""
    rule = old.text[slice(*span)]
    if any(rule in block.text for block in blocks):
        return True
    words: Terms = frozenset(filter(str.isalpha, terms(rule)))
    return any(
        coverage(words, terms(sentence[0])) >= _REWORDED
        for block in blocks
        if coverage(words, terms(block.text)) >= _REWORDED
        for sentence in sentences(block.text)
        if sentence[0] not in old.text
    )


def _handed_over(ledger: Ledger, cut: Cut) -> bool:
    """The agent itself passed the conversation to another, which has instructions of its own."""
    blocks = ledger.run.blocks
    tools = [blocks[at].name or "" for at in cut.entered if blocks[at].kind is Kind.TOOL_CALL]
    return any(map(_HANDOVER.search, tools)) and any(_instructs(blocks[at]) for at in cut.entered)


def _cut_by_provider(scene: Scene, calls: Sequence[int]) -> Iterator[Finding]:
    ledger, run = scene.ledger, scene.ledger.run
    short, text = [], 0
    for number in calls:
        step, call = ledger.carry.step(number), run.call(number)
        # Providers leave out old reasoning and deferred schemas by design, so only plain text is compared.
        for positions, sign in ((step.entered, 1), (step.left, -1)):
            text += sign * sum(
                ledger.tokens[at] for at in positions if run.blocks[at].kind in _PLAIN and not run.blocks[at].media
            )
        billed = call.usage.input
        if (
            billed
            and billed < min(scene.thresholds.counted_share * text, text - _SMALLEST_SHORTFALL)
            and faithful(call)
        ):
            short.append(number)
    if short:
        count, positions = ledger.count(short[0]), run.call(short[0]).positions()
        opening = next((at for at in positions if _instructs(run.blocks[at])), positions[0])
        yield Finding(
            kind=KIND,
            subject="part of its input to a silent cut",
            call=short[0],
            last_call=short[-1],
            detail=f"Call {short[0]} sent about {count.estimated:,} tokens, and the provider counted {count.input:,}. "
            f"The server probably cut the rest without saying so, in {counted(len(short), 'call')}.",
            evidence=(Mark(opening),),
        )
