"""The model families that count alike, and the constants fitted for each."""

from __future__ import annotations

import re
from enum import Enum, auto
from functools import cache, lru_cache
from pathlib import Path

import msgspec

CONSTANTS = Path(__file__).with_name("constants.json")


class SchemaStyle(Enum):
    """How a provider writes tool schemas and calls into the prompt."""

    TYPESCRIPT = auto()
    JSON = auto()
    DECLARATION = auto()
    """Gemini's: bare keys, with strings between control tokens."""


class Family(msgspec.Struct, frozen=True):
    name: str
    """A path: in fitting, `openai/gpt-5/chat` starts from the constants of `openai/gpt-5`."""
    pattern: str
    """Searched for in the model's name, a space and the dialect."""
    style: SchemaStyle
    vocabulary: str = "o200k_base"
    exact: bool = False
    """The vocabulary is the model's own, not a stand-in."""

    @property
    def error(self) -> float:
        """The share of an input by which the estimate of a complete record may fall short."""
        return 0.25 if self is DEFAULT else 0.1 if self.exact else 0.15

    @property
    def noise(self) -> float:
        """The share by which the estimate of one step's new blocks may be off, either way."""
        return 0.03 if self.exact and self is not DEFAULT else 2 * self.error


_REASONING = r"(gpt-([5-9]|\d\d\b)|codex|computer-use)"
_O_SERIES = r"(?<![\w.-])o\d\b"
# The first that matches holds, so a model newer than this table counts like the newest of its line.
FAMILIES = (
    Family("openai/gpt-4/cl100k", r"gpt-(3\.?5|4(?![\w.]))", SchemaStyle.TYPESCRIPT, "cl100k_base", exact=True),
    Family("openai/gpt-4/responses", r"gpt-4.* openai-responses", SchemaStyle.TYPESCRIPT, exact=True),
    Family("openai/gpt-4/chat", r"gpt-4", SchemaStyle.TYPESCRIPT, exact=True),
    Family("openai/gpt-5/oss", r"gpt-oss", SchemaStyle.TYPESCRIPT, exact=True),
    Family(
        "openai/gpt-5/responses", rf"({_REASONING}|{_O_SERIES}).* openai-responses", SchemaStyle.TYPESCRIPT, exact=True
    ),
    Family("openai/gpt-5/chat", _REASONING, SchemaStyle.TYPESCRIPT, exact=True),
    Family("openai/gpt-5/o-series", _O_SERIES, SchemaStyle.TYPESCRIPT, exact=True),
    Family("claude/4/3", r"claude-(v?[23]|instant)", SchemaStyle.JSON, "cl100k_base"),
    Family("claude/4/4.5", r"claude-(\w+-)?4[-.][56]\b", SchemaStyle.JSON, "cl100k_base"),
    Family("claude/4/4.0", r"claude-(\w+-)?4(?![-.][2-9]\b)", SchemaStyle.JSON, "cl100k_base"),
    Family("claude/4.7/4.7", r"claude-opus-4[-.]7\b", SchemaStyle.JSON, "cl100k_base"),
    Family("claude/4.7/4.8", r"claude", SchemaStyle.JSON, "cl100k_base"),
    Family("gemini/2.0", r"gemini-(1|2\.0)|gemma", SchemaStyle.DECLARATION),
    Family("gemini/2.5/2.5", r"gemini-2", SchemaStyle.DECLARATION),
    Family("gemini/2.5/3", r"gemini", SchemaStyle.DECLARATION),
    Family("nova/2", r"nova-2", SchemaStyle.JSON),
    Family("nova/1", r"nova-(micro|lite|pro)", SchemaStyle.JSON),
    Family("qwen", r"qwen|qwq", SchemaStyle.JSON, "cl100k_base"),
    Family("deepseek", r"deepseek", SchemaStyle.JSON),
)
DEFAULT = Family("default", "", SchemaStyle.JSON, exact=True)
"""For any other model: OpenAI's vocabulary and message framing, with tools as JSON. It is not fitted."""

# Anthropic's published sizes of the prompt that comes with tools: the model chooses, or a call is forced.
_PREAMBLES = {
    r"claude-3.*haiku": (264, 355),
    r"claude-3-opus": (530, 281),
    r"claude-3-sonnet": (159, 235),
    r"claude-(\w+-)?4[-.][56]\b": (496, 588),
    r"claude-opus-4[-.]7\b": (675, 804),
    r"claude-opus-4[-.]8\b": (290, 410),
    r"claude-(3|(\w+-)?4)": (313, 315),
    r"claude-sonnet-5(?![-.]\d\b)": (354, 474),
    r"claude": (286, 406),
}


@lru_cache(maxsize=1024)
def find_family(model: str | None, dialect: str) -> Family:
    """Find a model's family. One with no name counts as a recent model of its dialect's provider."""
    name = model or {"anthropic-messages": "claude-sonnet-4-5", "gemini": "gemini-2.5"}.get(dialect, "")
    return next((family for family in FAMILIES if re.search(family.pattern, f"{name.lower()} {dialect}")), DEFAULT)


@lru_cache(maxsize=1024)
def look_up_preamble(model: str | None, *, forced: bool) -> int:
    name = (model or "claude-sonnet-4-5").lower()
    return next((sizes[forced] for pattern, sizes in _PREAMBLES.items() if re.search(pattern, name)), 0)


@cache
def load_constants() -> dict[str, dict[str, float]]:
    """Load the tokens that each term costs, by family. `benchmarks/fit_tokens.py` writes them."""
    return msgspec.json.decode(CONSTANTS.read_bytes(), type=dict[str, dict[str, float]])
