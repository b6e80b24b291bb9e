"""What to call a run whose log gives it no title."""

from __future__ import annotations

import re

from ingest.formats.agents.harness import make_headline
from ingest.model import Kind, Role, Run

_READ_CHARACTERS = 20_000
_MARKUP = re.compile(r"<system-reminder>.*?(?:</system-reminder>|\Z)|</?[A-Za-z][\w-]{0,40}>", re.DOTALL)
# A hash or UUID, a random token, a file's line, or a bare number.
_ONLY_AN_ID = re.compile(
    r"[0-9a-f]{8}-[0-9a-f]{4}|[0-9a-f]{12}|(?=[A-Za-z]{0,15}\d)(?=[a-z\d]{0,15}[A-Z])[A-Za-z\d]{16}|:\d+$|^[\W\d]*$"
)


def strip_markup(text: str) -> str:
    """Return the start of a message without the tags and reminders that a harness puts around what was typed."""
    return _MARKUP.sub(" ", text[:_READ_CHARACTERS])


def read_opening(run: Run) -> str | None:
    """Return the start of the first thing that the user said."""
    said = (block.text for block in run.blocks if block.role is Role.USER and block.kind is Kind.TEXT)
    return next(filter(None, (make_headline(strip_markup(text)) for text in said)), None)


def choose_title(run: Run) -> str | None:
    """Return the log's own title, or else the opening. A name such as `django-11179` says more, and needs neither."""
    return run.title or (read_opening(run) if _ONLY_AN_ID.search(run.name) else None)


def choose_heading(run: Run) -> str:
    return choose_title(run) or run.name
