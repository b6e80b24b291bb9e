"""What every trim is: its settings as fields, and one method."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, ClassVar

from msgspec import Struct, structs

from bloatscope.trims.history import History
from bloatscope.trims.parts import Part

if TYPE_CHECKING:
    from bloatscope.trims.context import CallContext


class Trim(Struct, frozen=True, forbid_unknown_fields=True):
    NAME: ClassVar[str]
    TITLE: ClassVar[str]
    SUMMARY: ClassVar[str]
    NEEDS_MODEL: ClassVar[bool] = False
    NEEDS_EARLIER_CALLS: ClassVar[bool] = False
    WITHOUT_HINDSIGHT: ClassVar[str] = ""
    """Tells how to set the trim so that it can run inside an agent."""

    def apply(self, parts: list[Part], history: History) -> list[Part]:
        """Return the trimmed parts as a new list. A call whose result goes is removed afterwards, and the reverse."""
        raise NotImplementedError

    @property
    def hindsight(self) -> bool:
        """Whether the trim needs what happened after the call, which production cannot know."""
        return False

    def apply_in_hindsight(self, parts: list[Part], recording: CallContext) -> list[Part]:
        """Take the place of `apply` for a trim that declares hindsight. Only this method sees the whole run."""
        raise NotImplementedError

    def __str__(self) -> str:
        """Spell the trim as `--trim` takes it, without the settings that are at their default."""
        chosen = [
            f"{field.name}={value}"
            for field in structs.fields(self)
            if (value := getattr(self, field.name)) != field.default
        ]
        return f"{self.NAME}:{','.join(chosen)}" if chosen else self.NAME


def split_names(setting: str) -> list[str]:
    """Split a setting that lists names, such as `status+price`."""
    return re.findall(r"[^+,|;\s]+", setting)
