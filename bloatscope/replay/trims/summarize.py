"""Has a model summarise the older turns."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from bloatscope.replay.scene import Piece, Scene, folded, latest_messages, note
from bloatscope.replay.trims.base import Desk, Trim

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

    def apply(self, scene: Scene, pieces: list[Piece], desk: Desk) -> list[Piece]:
        cut = latest_messages(pieces, self.keep)
        if not (conversation := scene.transcript(pieces[:cut])):
            return pieces
        summary = desk.text_for(_PROMPT.format(conversation=conversation))
        return folded(pieces, cut, note(f"[Summary of the conversation so far]\n{summary}"))
