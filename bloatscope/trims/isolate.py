"""Replaces each finished stretch of exploration by what a sub-agent would have reported."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Annotated

from msgspec import Meta

from bloatscope.analysis.evidence.actions import SideEffect, guess_effect
from bloatscope.text.wording import shorten
from bloatscope.trims.base import Trim
from bloatscope.trims.history import History
from bloatscope.trims.parts import Part, format_transcript, make_note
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

    def apply(self, parts: list[Part], history: History) -> list[Part]:
        trimmed: list[Part] = []
        reached = 0
        for start, end in self._find_stretches(parts):
            asked = (p.block for p in reversed(parts[:start]) if p.block.role is Role.USER)
            task = next((shorten(block.text, 1000) for block in asked if block.kind is Kind.TEXT), "")
            report = history.ask_model(_PROMPT.format(task=task, steps=format_transcript(parts[start:end])))
            trimmed += [*parts[reached:start], make_note(f"[Report from a sub-agent]\n{report}")]
            reached = end
        return trimmed + parts[reached:]

    def _find_stretches(self, parts: Sequence[Part]) -> Iterator[Span]:
        """Find the finished stretches: the agent went on to something else, or has explored for long."""
        stretch: list[Span] = []
        for start, end in _split_steps(parts):
            step = parts[start:end]
            changes = any(
                p.block.kind is Kind.TOOL_CALL and guess_effect(p.block.name or "") is SideEffect.CHANGES for p in step
            )
            explores = step[-1].block.kind is Kind.TOOL_RESULT and not changes
            if not explores or len(stretch) == _MOST_STEPS:
                if len(stretch) >= self.steps:
                    yield stretch[0][0], stretch[-1][1]
                stretch = []
            stretch += [(start, end)] if explores else []


def _split_steps(parts: Sequence[Part]) -> Iterator[Span]:
    """Split the parts into steps. A step is a reply with its results, or any other single part."""
    start = 0
    for index in range(1, len(parts)):
        previous, block = parts[index - 1].block, parts[index].block
        in_reply = previous.role is Role.ASSISTANT and block.role is Role.ASSISTANT
        answers = block.kind is Kind.TOOL_RESULT and (previous.role is Role.ASSISTANT or previous.kind is block.kind)
        if not (in_reply or answers):
            yield start, index
            start = index
    if parts:
        yield start, len(parts)
