"""Has a model summarise the older turns."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from bloatscope.trims.base import Trim
from bloatscope.trims.history import History
from bloatscope.trims.parts import Part, find_cut, format_transcript, make_note, replace_history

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

    def apply(self, parts: list[Part], history: History) -> list[Part]:
        cut = find_cut(parts, self.keep)
        if not (conversation := format_transcript(parts[:cut])):
            return parts
        summary = history.ask_model(_PROMPT.format(conversation=conversation))
        return replace_history(parts, cut, make_note(f"[Summary of the conversation so far]\n{summary}"))
