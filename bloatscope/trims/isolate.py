"""Replaces each finished stretch of exploration by what a sub-agent would have reported."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Annotated

from msgspec import Meta

from bloatscope.analysis.evidence.actions import SideEffect, effect_of
from bloatscope.text.wording import shortened
from bloatscope.trims.base import PendingPrompts, Trim
from bloatscope.trims.context import CallContext, Part, note
from ingest.model import Kind, Role, Span

_PROMPT = """You are a sub-agent. You explored on behalf of an agent whose user asked: {task}

<steps>
{steps}
</steps>

Report what you found that bears on the task, with exact ids, paths, names and values. Leave out dead ends. The agent \
will see your report and none of the steps. Write the report and nothing else."""
_MOST_STEPS = 12


class Isolate(Trim, frozen=True):
    NAME = "isolate"
    TITLE = "Isolate exploration"
    SUMMARY = "A finished stretch of look-ups becomes a sub-agent's report. A model writes it; its cost and time count."
    NEEDS_MODEL = True

    steps: Annotated[
        int, Meta(ge=1, le=_MOST_STEPS, title="Shortest stretch", description="In steps that only look things up.")
    ] = 2

    def apply(self, scene: CallContext, pieces: list[Part], desk: PendingPrompts) -> list[Part]:
        trimmed: list[Part] = []
        reached = 0
        for start, end in self._stretches(pieces):
            asked = (p.block for p in reversed(pieces[:start]) if p.block.role is Role.USER)
            task = next((shortened(block.text, 1000) for block in asked if block.kind is Kind.TEXT), "")
            report = desk.text_for(_PROMPT.format(task=task, steps=scene.transcript(pieces[start:end])))
            trimmed += [*pieces[reached:start], note(f"[Report from a sub-agent]\n{report}")]
            reached = end
        return trimmed + pieces[reached:]

    def _stretches(self, pieces: Sequence[Part]) -> Iterator[Span]:
        """A stretch is finished once the agent does something else, or once it has gone on for long."""
        stretch: list[Span] = []
        for start, end in _steps(pieces):
            step = pieces[start:end]
            changes = any(
                p.block.kind is Kind.TOOL_CALL and effect_of(p.block.name or "") is SideEffect.CHANGES for p in step
            )
            explores = step[-1].block.kind is Kind.TOOL_RESULT and not changes
            if not explores or len(stretch) == _MOST_STEPS:
                if len(stretch) >= self.steps:
                    yield stretch[0][0], stretch[-1][1]
                stretch = []
            stretch += [(start, end)] if explores else []


def _steps(pieces: Sequence[Part]) -> Iterator[Span]:
    """A reply with its results, or any other single piece."""
    start = 0
    for index in range(1, len(pieces)):
        previous, block = pieces[index - 1].block, pieces[index].block
        in_reply = previous.role is Role.ASSISTANT and block.role is Role.ASSISTANT
        answers = block.kind is Kind.TOOL_RESULT and (previous.role is Role.ASSISTANT or previous.kind is block.kind)
        if not (in_reply or answers):
            yield start, index
            start = index
    if pieces:
        yield start, len(pieces)
