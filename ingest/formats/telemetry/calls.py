"""Finds the spans that record one and the same call, and reads them as one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce

from msgspec.structs import replace

from ingest.dialects import anthropic, gemini, openai_chat
from ingest.dialects.base import Blocks
from ingest.dialects.loose import Input
from ingest.dialects.usage import merge_usage
from ingest.exchanges import Exchange
from ingest.formats.telemetry import gaps
from ingest.formats.telemetry.recording import Recording
from ingest.formats.telemetry.settings import write_params
from ingest.formats.telemetry.steps import Step, StepKind
from ingest.jsonio import dumps, parse_embedded
from ingest.model import Call, Fidelity, Kind, Role

Tree = dict[str, Step]
"""The steps of one trace, by span id."""
Layers = list[Step]
"""The steps that record one call, innermost first."""
_SAME_WINDOW = 0.8
_NEIGHBOURS = 64
_DEEPEST = 1000


def walk_up(step: Step, tree: Tree) -> Iterator[Step]:
    """Yield a step's ancestors, nearest first, as far as the export has them."""
    for _ in range(min(len(tree), _DEEPEST)):
        if step.parent not in tree or step.parent == step.id:
            return
        step = tree[step.parent]
        yield step


def find_nested_calls(tree: Tree) -> tuple[list[Layers], list[Step]]:
    """Return each innermost model span with the spans that wrap it alone, and the wrappers of several calls."""
    models = [step for step in tree.values() if step.work is StepKind.MODEL]
    outer = {step.id: wrapper for step in models if (wrapper := _find_wrapper(step, tree))}
    inside: dict[str, int] = defaultdict(int)
    for wrapper in outer.values():
        inside[wrapper.id] += 1
    calls = []
    for step in models:
        if step.id not in inside:
            layers = [step]
            while (wrapper := outer.get(layers[-1].id)) and inside[wrapper.id] == 1 and len(layers) < len(models):
                layers.append(wrapper)
            calls.append(layers)
    used = {step.id for layers in calls for step in layers}
    return calls, [step for step in models if step.id not in used]


def _find_wrapper(step: Step, tree: Tree) -> Step | None:
    """Find the model span that wraps this one, with no tool or agent between them and their times overlapping."""
    nearest = next((parent for parent in walk_up(step, tree) if parent.work is not StepKind.OTHER), None)
    if nearest is None or nearest.work is not StepKind.MODEL:
        return None
    return None if nearest.end and step.start and step.start > nearest.end else nearest


def merge_cousins(calls: list[Layers], run_of: dict[str, str]) -> list[Layers]:
    """Merge the calls that two instrumentations recorded side by side, and sort all by time."""
    calls = sorted(calls, key=lambda layers: layers[-1].start or 0)
    if len({step.source for layers in calls for step in layers}) < 2:
        return calls
    kept: list[Layers] = []
    for layers in calls:
        near = (other for other in reversed(kept[-_NEIGHBOURS:]) if _are_cousins(layers, other, run_of))
        if twin := next(near, None):
            # The one with a parent knows its place in the trace, so it stays outermost.
            twin[:] = [*twin, *layers] if layers[-1].parent and not twin[-1].parent else [*layers, *twin]
        else:
            kept.append(layers)
    return kept


def _are_cousins(first: Layers, second: Layers, run_of: dict[str, str]) -> bool:
    """Tell whether two instrumentations recorded one call: by response id, else by time with usage or text."""
    one, other = first[0], second[0]
    if not (one.start and one.end and other.start and other.end):
        return False
    shared = min(one.end, other.end) - max(one.start, other.start)
    if shared < 0 or {step.source for step in first} & {step.source for step in second}:
        return False
    records = [max(step.recordings, key=_rank) for step in (one, other)]
    ids = [record.reply.id for record in records]
    counts = [(record.reply.usage.input, record.reply.usage.output) for record in records]
    asked = [_read_last_words(record.sent.messages) for record in records]
    said = [_read_last_words(record.reply.blocks) for record in records]
    counted = all(sent for sent, _ in counts)
    if _agree(ids) and (not counted or counts[0][1] == counts[1][1]):
        return True
    if (counted and counts[0] != counts[1]) or (all(said) and not _agree(said)):
        return False
    # A client library's own span leaves out the time that the framework spends around it.
    enclosed = shared >= _SAME_WINDOW * min(one.end - one.start, other.end - other.start)
    alike = (_agree(said) or enclosed) if counted else _agree(asked) and enclosed
    if run_of[one.trace] != run_of[other.trace]:
        # A framework that does not pass its context on leaves the client's span in a trace of its own.
        return alike and not (first[-1].parent and second[-1].parent)
    if alike or (_agree(said) and enclosed and not all(asked)):
        return True
    return shared >= _SAME_WINDOW * (max(one.end, other.end) - min(one.start, other.start))


def _agree(values: list[str | None]) -> bool:
    return values[0] is not None and values[0] == values[1]


def _read_last_words(blocks: Blocks) -> str | None:
    """Return the last block's text without the ids, spacing and key order that differ between instrumentations."""
    if not blocks:
        return None
    last = blocks[-1]
    arguments = parse_embedded(last.text) if last.kind is Kind.TOOL_CALL else None
    return "".join(last.text.split()) if arguments is None else f"{last.name}{dumps(arguments, sort_keys=True)}"


def make_call_id(step: Step) -> str:
    return f"{step.trace[-8:]}-{step.id}"


def read_layers(layers: Layers, agent: Step | None) -> Exchange:
    """Read one call from its layers. Each thing comes from the layer that has it best, or else the innermost."""
    recordings = [recording for step in layers for recording in step.recordings]
    best = max(recordings, key=_rank)
    sent, replies = best.sent, [recording.reply for recording in recordings]
    tools = sent.tools if sent.exact else max((recording.sent.tools for recording in recordings), key=len)
    no_tools = best.no_tools if all(recording.no_tools for recording in recordings) else None
    if no_tools and agent and agent.tools:
        tools, no_tools = agent.tools, None
    if sent.messages and layers[0].needs_instructions and not _has_instructions(sent):
        given = agent.instructions if agent else ()
        sent = replace(sent, messages=given + sent.messages, gap=sent.gap if given else gaps.STRANDS_SYSTEM)
    settings = reduce(lambda inner, outer: outer | inner, (recording.settings for recording in recordings))
    model = next((reply.model for reply in replies if reply.model), None) or settings.get("model")
    dialect = sent.dialect if sent.exact else _guess_dialect(recordings[0].provider, str(model))
    timed = next((step for step in layers if step.start and step.end), layers[0])
    call = Call(
        id=make_call_id(next(step for step in layers if step.trace == layers[-1].trace)),
        response_id=next((reply.id for reply in replies if reply.id), None),
        model=model,
        dialect=dialect,
        params=sent.params if sent.exact else write_params(dialect, settings | {"model": settings.get("model", model)}),
        usage=reduce(merge_usage, (reply.usage for reply in replies)),
        started_at=timed.start,
        seconds=round(timed.end - timed.start, 6) if timed.start and timed.end and timed.end >= timed.start else None,
        error=next((recording.error for recording in layers[0].recordings if recording.error), None),
        finish_reason=next((reply.finish_reason for reply in replies if reply.finish_reason), None),
        fidelity=_judge_fidelity(sent),
        continues=next((recording.continues for recording in recordings if recording.continues), None),
        edits=next((reply.edits for reply in replies if reply.edits), ()),
        tools_known=no_tools is None,
        gap=" ".join(filter(None, [sent.gap, no_tools if sent.messages else None])) or None,
    )
    return Exchange(call, tools + sent.messages, next((reply.blocks for reply in replies if reply.blocks), ()))


def _has_instructions(sent: Input) -> bool:
    return any(block.role is Role.SYSTEM for block in sent.messages)


def _rank(recording: Recording) -> tuple[bool, ...]:
    sent = recording.sent
    return bool(sent.messages), sent.gap is None, sent.exact, _has_instructions(sent)


def _judge_fidelity(sent: Input) -> Fidelity:
    if not sent.messages:
        return Fidelity.USAGE_ONLY
    return Fidelity.PARTIAL if sent.gap else Fidelity.EXACT if sent.exact else Fidelity.REBUILT


def _guess_dialect(provider: str, model: str) -> str:
    """Guess the API that the call went to. A gateway serves any model through OpenAI's."""
    if provider.startswith("openai"):
        return openai_chat.NAME
    return (
        anthropic.NAME if "claude" in model.lower() else gemini.NAME if "gemini" in model.lower() else openai_chat.NAME
    )
