"""Defines what is measured of each run, and how it reads in a sentence."""

from __future__ import annotations

from enum import Enum

from msgspec import Struct

from bloatscope.analysis.findings import KINDS
from bloatscope.text.wording import format_compact, format_money
from bloatscope.tokens.sources import Source

FINDING = "finding:"


class Unit(Enum):
    TOKENS = ",.0f"
    COUNT = ",.3~r"
    SHARE = ".0%"
    DOLLARS = "$,.3~r"
    SECONDS = ",.1f"

    @property
    def noun(self) -> str:
        return "US dollars" if self is Unit.DOLLARS else self.name.lower()

    def text(self, value: float) -> str:
        """Format a value for prose, with digits enough that two figures give their own ratio.

        The member's own value is its format on a chart's axis.
        """
        match self:
            case Unit.TOKENS if 1e6 <= abs(value) < 1e8:
                return f"{value / 1e6:.3g}M"
            case Unit.TOKENS:
                return f"{value:,.0f}" if abs(value) < 100_000 else format_compact(value)
            case Unit.SHARE:
                return f"{value:.1%}" if 0 < abs(value) < 0.01 else f"{value:.0%}"
            case Unit.DOLLARS:
                return f"${value:#.3g}" if 0.0001 <= value < 1 else format_money(value)
            case Unit.SECONDS:
                return f"{value:,.{2 if abs(value) < 10 else 1}f} s"
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.2g}" if abs(value) < 1 else f"{value:.3g}"


class Measure(Struct, frozen=True):
    name: str
    """The column of the `runs` or `calls` view, where there is one."""
    title: str
    unit: Unit
    phrase: str
    """Follows "Failed runs". {more}, {higher} and {longer} take the size and the direction of the difference."""
    topic: str
    """Measures that say much the same share a topic, and only one of them gets a leading sentence."""
    total: bool = False
    """It grows with the length of a run."""
    resolution: float = 0.0
    """A difference of less than this share of the value is within the error of measuring it."""

    @property
    def heading(self) -> str:
        """The title with its unit, for an axis or a column."""
        is_plain = self.unit is Unit.COUNT or self.unit.noun in self.title.lower()
        return self.title if is_plain else f"{self.title} ({self.unit.noun})"


def _define_per_call(source: Source, noun: str) -> Measure:
    """Define a source's tokens per call. Tokenizer error makes even an unchanged prompt vary a little."""
    title = f"{noun.capitalize()} tokens per call"
    return Measure(
        f"{source}_tokens", title, Unit.TOKENS, f"carry {{more}} {noun} tokens per call", source, resolution=0.03
    )


_LISTED = (
    Measure("success", "Success rate", Unit.SHARE, "succeed {more} often", "outcome"),
    Measure("score", "Score", Unit.COUNT, "score {higher}", "outcome"),
    Measure("cost_per_success", "Cost per success", Unit.DOLLARS, "cost {more} per success", "cost"),
    Measure("cost_usd", "Cost per run", Unit.DOLLARS, "cost {more} per run", "cost", total=True),
    Measure("cost_per_call", "Cost per call", Unit.DOLLARS, "cost {more} per call", "cost"),
    Measure("calls", "Calls per run", Unit.COUNT, "make {more} model calls", "length", total=True),
    Measure("input_tokens", "Input tokens per run", Unit.TOKENS, "send {more} input tokens in all", "size", total=True),
    Measure("input_tokens_per_call", "Input tokens per call", Unit.TOKENS, "send {more} input tokens per call", "size"),
    Measure("peak_tokens", "Peak input tokens", Unit.TOKENS, "reach a peak input {higher}", "size"),
    _define_per_call(Source.SYSTEM, "system"),
    _define_per_call(Source.TOOLS, "tool-schema"),
    _define_per_call(Source.HISTORY, "history"),
    _define_per_call(Source.TOOL_RESULT, "tool-result"),
    Measure(
        "tool_result_tokens_per_run",
        "Tool-result tokens per run",
        Unit.TOKENS,
        "carry {more} tool-result tokens in all",
        Source.TOOL_RESULT,
        total=True,
    ),
    _define_per_call(Source.RETRIEVAL, "retrieval"),
    _define_per_call(Source.UNRECORDED, "unrecorded"),
    Measure("resent_share", "Share of input re-sent", Unit.SHARE, "re-send a {higher} share of their input", "length"),
    Measure("wasted_tokens", "Wasted tokens per run", Unit.TOKENS, "waste {more} tokens in all", "waste", total=True),
    Measure("waste_share", "Share of input wasted", Unit.SHARE, "waste a {higher} share of their input", "waste"),
    Measure("cache_hit_share", "Cache hits", Unit.SHARE, "read a {higher} share of input from the cache", "cache"),
    Measure("tool_errors", "Tool errors per run", Unit.COUNT, "hit {more} tool errors", "errors", total=True),
    Measure(
        "tool_errors_per_100_calls",
        "Tool errors per 100 calls",
        Unit.COUNT,
        "hit {more} tool errors per 100 calls",
        "errors",
    ),
    Measure("retries", "Retries per run", Unit.COUNT, "make {more} retries", "errors", total=True),
    Measure(
        "retries_per_100_calls", "Retries per 100 calls", Unit.COUNT, "make {more} retries per 100 calls", "errors"
    ),
    Measure("stale_uses", "Stale-fact uses per run", Unit.COUNT, "act on {more} stale facts", "stale-use", total=True),
    Measure("seconds", "Latency per call", Unit.SECONDS, "wait {longer} for each reply", "time"),
    Measure("seconds_per_run", "Model time per run", Unit.SECONDS, "wait {longer} in all", "time", total=True),
    *(
        Measure(
            FINDING + kind, f"Has “{info.title}”", Unit.SHARE, f"have the finding “{info.title}” {{more}} often", kind
        )
        for kind, info in KINDS.items()
    ),
)
MEASURES = {measure.name: measure for measure in _LISTED}


def is_yes_or_no(measure: Measure) -> bool:
    return measure.name == "success" or measure.name.startswith(FINDING)
