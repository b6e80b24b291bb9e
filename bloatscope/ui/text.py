"""Trace text is untrusted: as Markdown it could turn into maths, a link, or an image that calls out."""

from __future__ import annotations

import re

from ingest.jsonio import make_printable

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Streamlit finds addresses and :shortcodes: after Markdown's escapes are gone; an invisible character stops that.
_STILL_ACTIVE = re.compile(r"(?<=:)(?=[^\s\d])|(?<=@)|(?<=www)", re.IGNORECASE)
_WORD_JOINER = "\u2060"


def escape_markdown(text: str) -> str:
    """Escapes text for any Streamlit argument that is read as Markdown: labels, captions, alerts and help."""
    return _PUNCTUATION.sub(r"\\\g<0>", _STILL_ACTIVE.sub(_WORD_JOINER, make_printable(text)))
