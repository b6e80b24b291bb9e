"""Has a model summarise the older turns."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from bloatscope.trims.base import PendingPrompts, Trim
from bloatscope.trims.context import CallContext, Part, latest_messages, note, replace_history

_PROMPT = """Below is the earlier part of a conversation between a user and an agent. The agent will carry on with \
your summary in its place.

<conversation>
{conversation}
</conversation>

Summarise it. Keep the user's goal, constraints and permissions, every action that was completed, open questions, \
and exact ids, amounts and names. Where a value changed, give only the latest. Write the summary and nothing else."""


class Summarize(Trim, frozen=True):
    NAME = "summarize"
    TITLE = "Summarise old turns"
    SUMMARY = "A model summarises all but the latest messages. Its cost and time count."
    NEEDS_MODEL = True

    keep: Annotated[int, Meta(ge=1, le=100_000, title="Messages to keep")] = 10

    def apply(self, scene: CallContext, pieces: list[Part], desk: PendingPrompts) -> list[Part]:
        cut = latest_messages(pieces, self.keep)
        if not (conversation := scene.transcript(pieces[:cut])):
            return pieces
        summary = desk.text_for(_PROMPT.format(conversation=conversation))
        return replace_history(pieces, cut, note(f"[Summary of the conversation so far]\n{summary}"))
