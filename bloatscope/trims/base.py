"""What every trim is: its settings as fields, and one method."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from msgspec import Struct, structs

from bloatscope.trims.context import CallContext, Part
from ingest.jsonio import digest

_UNWRITTEN = "[A model writes this when the replay is run.]"


class PendingPrompts:
    """Where a trim asks for text that a model must write. Asking sends nothing: it lists what is still wanted."""

    def __init__(self, written: Mapping[str, str]) -> None:
        self._written = written
        self.wanted: dict[str, str] = {}
        """Prompts, by their digest."""

    def text_for(self, prompt: str) -> str:
        if (key := digest(prompt)) in self._written:
            return self._written[key]
        self.wanted[key] = prompt
        return _UNWRITTEN


class Trim(Struct, frozen=True, forbid_unknown_fields=True):
    NAME: ClassVar[str]
    TITLE: ClassVar[str]
    SUMMARY: ClassVar[str]
    NEEDS_MODEL: ClassVar[bool] = False

    def apply(self, scene: CallContext, pieces: list[Part], desk: PendingPrompts) -> list[Part]:
        """A new list. A call whose result goes is removed afterwards, and the reverse."""
        raise NotImplementedError

    @property
    def hindsight(self) -> bool:
        """It uses what happened after the call, which production cannot know."""
        return False

    def __str__(self) -> str:
        """As `--trim` takes it, without the settings that are at their default."""
        chosen = [
            f"{field.name}={value}"
            for field in structs.fields(self)
            if (value := getattr(self, field.name)) != field.default
        ]
        return f"{self.NAME}:{','.join(chosen)}" if chosen else self.NAME


def replace_if_shorter(scene: CallContext, piece: Part, text: str) -> Part:
    """The piece saying `text`, unless it is no longer as it is."""
    stub = piece.saying(text)
    return stub if scene.tokens(stub) < scene.tokens(piece) else piece
