"""Outlines a run: a line for each thing that came into its calls, with each sub-agent folded to one line."""

from __future__ import annotations

from collections.abc import Iterator
from enum import StrEnum
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from bloatscope.analysis.findings import KINDS
from bloatscope.analysis.findings.model import Harm
from bloatscope.text.titles import strip_markup
from bloatscope.text.wording import format_compact, format_count, shorten
from bloatscope.views.inspector.blocks import label_block, name_request
from bloatscope.views.inspector.guide import Guide
from ingest.model import MAIN_THREAD, Kind, Role

_TEXT = 110
_MOST_BLOCKS = 20
_SHRUNK = 0.9
_PAUSE_SECONDS = 300
"""As long as most providers keep a prompt in their cache."""


class LineKind(StrEnum):
    USER = "user"
    REPLY = "reply"
    TOOL = "tool"
    ERROR = "error"
    INCIDENT = "incident"
    PAUSE = "pause"
    CUT = "cut"
    THREAD = "thread"
    OTHER = "other"


class Line(Struct, frozen=True):
    call: int
    kind: LineKind
    label: str
    text: str = ""
    size: str = ""
    at: int | None = None
    """The block that it is about."""
    nested: bool = False
    """It belongs to a sub-agent."""


@lru_cache(maxsize=8)
def build_outline(guide: Guide, thread: str) -> list[Line]:
    """List the main thread's lines, with each other thread where it starts. Only the given one is unfolded."""
    threads, by_call = guide.ledger.lifetimes.threads, _describe_calls(guide)
    main = MAIN_THREAD if MAIN_THREAD in threads else guide.run.call(1).thread
    lines: list[Line] = []
    for number, call in enumerate(guide.run.calls, 1):
        if call.thread == main:
            lines += by_call[number]
        elif number == threads[call.thread][0]:
            own = [line for each in threads[call.thread] for line in by_call[each]]
            errors = sum(line.kind is LineKind.ERROR for line in own)
            held = format_count(len(threads[call.thread]), "call") + f", {format_count(errors, 'error')}" * bool(errors)
            lines.append(Line(number, LineKind.THREAD, shorten(call.thread, 60), f"Sub-agent, {held}"))
            lines += [replace(line, nested=True) for line in own if call.thread == thread]
    return lines


@lru_cache(maxsize=4)
def _describe_calls(guide: Guide) -> dict[int, list[Line]]:
    pauses = dict(_find_pauses(guide))
    lines = {}
    for number in range(1, len(guide.run.calls) + 1):
        lines[number] = [pauses[number]] if number in pauses else []
        lines[number] += _describe_input(guide, number)
        lines[number] += _describe_outcome(guide, number)
    for kind, number in dict.fromkeys((f.kind, f.call) for f in guide.analysis.findings if f.harm is Harm.INCIDENT):
        lines[number].append(Line(number, LineKind.INCIDENT, KINDS[kind].title))
    return lines


def _find_pauses(guide: Guide) -> Iterator[tuple[int, Line]]:
    """Find where no thread was at work, so that waiting for a sub-agent is not a pause."""
    busy_until = 0.0
    for number, call in enumerate(guide.run.calls, 1):
        if call.started_at:
            if busy_until and (idle := call.started_at - busy_until) >= _PAUSE_SECONDS:
                yield number, Line(number, LineKind.PAUSE, f"{_format_duration(idle)} later")
            busy_until = max(busy_until, call.started_at + (call.seconds or 0))


def _format_duration(seconds: float) -> str:
    size, unit = next(pair for pair in ((86_400, "day"), (3600, "hour"), (60, "minute")) if seconds >= 2 * pair[0])
    return format_count(round(seconds / size), unit)


def _describe_input(guide: Guide, number: int) -> list[Line]:
    ledger, new = guide.ledger, guide.news.list_new(number)
    step, size = ledger.lifetimes.step(number), ledger.count(number).input
    before = ledger.count(step.previous).input if step.previous else 0
    change = f"{format_compact(before)} → {format_compact(size)}"
    lines = []
    if new and new[0] in guide.news.summaries:
        lines.append(Line(number, LineKind.CUT, "Compacted", size=change, at=new.pop(0)))
    elif lost := guide.news.count_lost(number):
        lines.append(Line(number, LineKind.CUT, f"{format_count(lost, 'block')} cut", size=change))
    elif 0 < size < _SHRUNK * before and not step.left:
        lines.append(Line(number, LineKind.CUT, "Input shrank", size=change))
    said = [at for at in new if guide.run.blocks[at].role is not Role.ASSISTANT]
    if (unlisted := len(said) - _MOST_BLOCKS) > 1:
        lines.append(Line(number, LineKind.OTHER, f"{unlisted:,} earlier blocks"))
        said = said[unlisted:]
    # Where nothing answered the agent, its own last words stand for the step.
    lines += [_describe_block(guide, number, at) for at in said or new[-1:]]
    return lines or [Line(number, LineKind.OTHER, "", "Nothing new in the log")]


def _describe_outcome(guide: Guide, number: int) -> list[Line]:
    """Give a call's failure, or the reply that ends its thread, since no later input shows either."""
    call = guide.run.call(number)
    if call.error:
        return [Line(number, LineKind.ERROR, "The call failed", shorten(call.error, _TEXT))]
    is_last = number == guide.ledger.lifetimes.threads[call.thread][-1]
    return [_describe_block(guide, number, at) for at in range(*call.reply)[-1:] if is_last]


def _describe_block(guide: Guide, number: int, position: int) -> Line:
    block, size = guide.run.blocks[position], format_compact(guide.ledger.tokens[position])
    label, name = label_block(guide.ledger, position)
    text = shorten(strip_markup(block.text).strip() or block.text, _TEXT)
    if block.kind in (Kind.TOOL_RESULT, Kind.TOOL_CALL):
        kind = LineKind.ERROR if position in guide.ledger.failed else LineKind.TOOL
        return Line(
            number, kind, shorten(name or label, 40), name_request(guide.ledger, position) or text, size, position
        )
    speaker = {Role.USER: LineKind.USER, Role.ASSISTANT: LineKind.REPLY}.get(block.role, LineKind.OTHER)
    return Line(number, speaker if block.kind is Kind.TEXT else LineKind.OTHER, label, text, size, position)
