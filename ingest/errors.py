"""What can be wrong with input, in words for the person who supplied it."""

from __future__ import annotations

from msgspec import Struct


class Refusal(Exception):
    """Something cannot be done, and the message says why. Shown as it is, never as a traceback."""


class Unreadable(OSError):
    """A file breaks a limit or needs a password. The message is in the user's words."""


class Problem(Struct, frozen=True):
    file: str
    cause: str
    line: int | None = None
    refused: bool = True
    """False for a notice, such as an unrelated file met in a folder."""

    def __str__(self) -> str:
        return f"{self.file}{'' if self.line is None else f', line {self.line}'}: {self.cause}"
