"""The system prompt, or a rule in it, is no longer sent; or the provider silently cut the input."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from operator import itemgetter

from msgspec.structs import replace

from bloatscope.analysis.evidence.actions import SideEffect, describe_call, list_arguments
from bloatscope.analysis.evidence.commitments import find_rules
from bloatscope.analysis.evidence.cuts import Cut, is_fully_logged
from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo
from bloatscope.text.marks import Mark
from bloatscope.text.terms import Terms, extract_terms, measure_coverage, measure_likeness, split_sentences
from bloatscope.text.wording import format_count, format_list, quote_text
from bloatscope.tokens.ledger import Ledger
from ingest.model import Block, Call, Fidelity, Kind, Role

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
_QUOTED_RULES = 3
_ACTIONS_TRIED = 30
_PLAIN = (Kind.TEXT, Kind.TOOL_CALL, Kind.TOOL_RESULT, Kind.DOCUMENT)


def detect(context: RunContext) -> Iterator[Finding]:
    reported: set[int] = set()
    for cut in context.cuts:
        if (finding := _report_dropped(context, cut)) and finding.evidence[0].position not in reported:
            reported.add(finding.evidence[0].position)
            yield finding
    for calls in context.ledger.lifetimes.threads.values():
        yield from _report_silent_cut(context, calls)


def _instructs(block: Block) -> bool:
    return block.role is Role.SYSTEM and block.kind is Kind.TEXT


def _report_dropped(context: RunContext, cut: Cut) -> Finding | None:
    ledger, blocks, call = context.ledger, context.ledger.run.blocks, context.ledger.run.call(cut.call)
    gone = [at for at in cut.dropped if _instructs(blocks[at]) and context.references.terms(at)]
    if not gone or not is_fully_logged(call) or call.gap or _is_handover(ledger, cut):
        return None
    # Instructions may move into a user message, or into another system message.
    new = [at for at in cut.entered if blocks[at].kind is Kind.TEXT and blocks[at].role is not Role.ASSISTANT]
    lost = _list_lost(blocks, [Mark(at, *span) for at in gone for span in find_rules(blocks[at].text)], new)
    before = frozenset().union(*map(context.references.terms, gone))
    if not lost and any(measure_coverage(before, context.references.terms(at)) >= _REWORDED for at in new):
        return None
    standing = [at for at in call.positions() if _instructs(blocks[at]) and at != cut.summary]
    lost = _list_lost(blocks, lost, standing)
    if standing and not lost:
        return None
    swapped = any(at in new and measure_likeness(before, context.references.terms(at)) < _RELATED for at in standing)
    back = next(iter(ledger.lifetimes.calls_sending(gone[0], cut.call)), len(ledger.run.calls) + 1)
    absent = [number for number in ledger.lifetimes.threads[call.thread] if cut.call <= number < back]
    # One call under other instructions, as when a summary or a title is asked for, loses nothing.
    if swapped and len(absent) == 1 and back <= len(ledger.run.calls):
        return None
    if standing:
        subject = f"{format_count(len(lost), 'rule')} of its system prompt"
        story = f"The system prompt is {'replaced' if swapped else 'changed'} at call {cut.call}."
    else:
        subject = "its system prompt"
        story = f"The system prompt is sent up to call {cut.previous}, and not at call {cut.call}."
    found = Finding(
        kind=KIND,
        subject=subject,
        call=cut.call,
        last_call=absent[-1],
        detail=story,
        evidence=tuple(map(Mark, gone)),
        harm=Harm.RISK if swapped else Harm.INCIDENT,
    )
    if lost:
        return _quote_rules(context, found, lost, set(absent))
    return replace(found, detail=f"{story} It read {quote_text(blocks[gone[0]].text, 300)}")


def _quote_rules(context: RunContext, found: Finding, lost: list[Mark], absent: set[int]) -> Finding:
    """Add the lost rules to the finding, and name the later action that they bear on most."""
    blocks = context.ledger.run.blocks
    texts = {mark: blocks[mark.position].text[mark.start : mark.end].lstrip("-*• ") for mark in lost}
    later = [action for action in context.actions if action.call in absent and action.effect is not SideEffect.READS]
    pairs = [
        (_score_relevance(texts[mark], blocks[act.position]), mark, act)
        for act in later[:_ACTIONS_TRIED]
        for mark in lost
    ]
    bearing, rule, action = max(pairs, key=itemgetter(0), default=(0, None, None))
    # Otherwise, a rule with a figure in it is the likeliest to be broken unseen.
    lost = sorted(lost, key=lambda mark: (not (bearing and mark == rule), not _extract_figures(texts[mark])))
    detail = (
        f"{found.detail} No longer sent: {format_list([quote_text(texts[mark], 300) for mark in lost], _QUOTED_RULES)}"
    )
    if not (bearing and action):
        return replace(found, detail=detail, evidence=tuple(lost))
    detail += f" Without {'it' if len(lost) == 1 else 'them'}, call {action.call} makes "
    detail += f"{describe_call(blocks[action.position])}."
    return replace(found, detail=detail, evidence=(lost[0], Mark(action.position), *lost[1:]), replay_call=action.call)


def _score_relevance(rule: str, call: Block) -> int:
    """Count the words of the tool's name in the rule. Add ten if an argument passes the rule's figure."""
    name = extract_terms(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", call.name or ""))
    shared = sum(any(word.startswith(part) for word in extract_terms(rule)) for part in name)
    amounts = [float(value) for value in list_arguments(call) if re.fullmatch(r"\d{1,12}(?:\.\d+)?", value)]
    return shared + 10 * (shared > 0 and any(amount > limit for amount in amounts for limit in _extract_figures(rule)))


def _extract_figures(rule: str) -> list[float]:
    return [float(term) for term in extract_terms(rule.lstrip("0123456789.) ")) if re.fullmatch(r"\d+(?:\.\d+)?", term)]


def _list_lost(blocks: Sequence[Block], marks: list[Mark], positions: list[int]) -> list[Mark]:
    others = [blocks[position] for position in positions]
    return [mark for mark in marks if not _is_kept(blocks[mark.position], mark, others)]


def _is_kept(old: Block, mark: Mark, blocks: Sequence[Block]) -> bool:
    """Tell whether a rule is still sent. One whose wording or figure changed was replaced, not lost."""
    rule = old.text[mark.start : mark.end]
    if any(rule in block.text for block in blocks):
        return True
    words: Terms = frozenset(filter(str.isalpha, extract_terms(rule)))
    return any(
        measure_coverage(words, extract_terms(sentence[0])) >= _REWORDED
        for block in blocks
        if measure_coverage(words, extract_terms(block.text)) >= _REWORDED
        for sentence in split_sentences(block.text)
        if sentence[0] not in old.text
    )


def _is_handover(ledger: Ledger, cut: Cut) -> bool:
    """Tell whether the agent passed the conversation to another, which has instructions of its own."""
    blocks = ledger.run.blocks
    tools = [blocks[at].name or "" for at in cut.entered if blocks[at].kind is Kind.TOOL_CALL]
    return any(map(_HANDOVER.search, tools)) and any(_instructs(blocks[at]) for at in cut.entered)


def _report_silent_cut(context: RunContext, calls: Sequence[int]) -> Iterator[Finding]:
    ledger, run = context.ledger, context.ledger.run
    if not any(run.call(number).usage.input for number in calls):
        return
    short, text, held = [], 0, set[int]()
    for number in calls:
        step, call = ledger.lifetimes.step(number), run.call(number)
        for positions, sign in ((step.entered, 1), ([*step.left, *ledger.count(number).dropped], -1)):
            changed = {at for at in positions if _is_always_read(run.blocks[at]) and (at in held) is (sign < 0)}
            text += sign * sum(ledger.estimates[at] for at in changed)
            held ^= changed
        if _is_undercounted(call, text, context.thresholds.counted_share):
            short.append(number)
    if short:
        count, positions = ledger.count(short[0]), run.call(short[0]).positions()
        opening = next((at for at in positions if _instructs(run.blocks[at])), positions[0])
        yield Finding(
            kind=KIND,
            harm=Harm.INCIDENT,
            subject="part of its input to a silent cut",
            call=short[0],
            last_call=short[-1],
            detail=f"Call {short[0]} sent about {count.estimated:,} tokens, and the provider counted {count.input:,}. "
            f"The server probably cut the rest without saying so, in {format_count(len(short), 'call')}.",
            evidence=(Mark(opening),),
        )


def _is_always_read(block: Block) -> bool:
    """Providers leave out deferred schemas and old reasoning by design, also where it stands in a reply's text."""
    return block.kind in _PLAIN and not block.media and not (block.role is Role.ASSISTANT and "think>" in block.text)


def _is_undercounted(call: Call, text_tokens: int, share: float) -> bool:
    billed = call.usage.input
    if not billed or call.may_be_edited or billed >= share * text_tokens:
        return False
    if call.fidelity is Fidelity.EXACT:
        return text_tokens - billed >= 300
    # A rebuilt input may be what is wrong, so it takes a large shortfall, down to a size that a window could have.
    return is_fully_logged(call) and text_tokens - billed >= 1000 and billed >= 256
