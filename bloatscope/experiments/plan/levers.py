"""The kinds of change that the plan tries, each with the settings that it searches."""

from __future__ import annotations

from msgspec import Struct

Trims = tuple[str, ...]
MOST_RISK = 0.1
"""The share of calls that a whole policy may put at risk."""
# As shares of the input's cost. A change that hides text from the model must earn more.
_LEAST_IF_LOSSLESS, _LEAST_IF_LOSSY = 0.01, 0.03


class Lever(Struct, frozen=True):
    title: str
    does: str
    caveat: str
    """What can go wrong that no guard would see."""
    settings: tuple[str, ...] = ()
    """The first saves the most. It is empty where the settings are learned from the runs."""
    least: float = _LEAST_IF_LOSSY
    in_agent: str = ""
    """How to make the change in the agent itself, with no trim."""


CACHE, SHRINK, TOOLS, MASK, FIELDS = "cache", "shrink", "tools", "mask", "fields"
AUTO = (CACHE, SHRINK, MASK)
"""With their first settings, these are the trim `auto`."""

# The mildest come first, so that each is credited only with what those before it leave.
LEVERS = {
    CACHE: Lever(
        "Turn on prompt caching",
        "Asks Claude to cache the input, which it does only on request.",
        "The model reads the same text.",
        ("cache-markers",),
        _LEAST_IF_LOSSLESS,
        'Add cache_control={"type": "ephemeral"} to each request, or a cachePoint on Bedrock.',
    ),
    SHRINK: Lever(
        "Write tool results compactly",
        "Rewrites each result once, as it arrives: JSON loses its spaces and repeated keys.",
        "Only encoded data and the middle of a huge result are lost.",
        ("shrink-results",),
        _LEAST_IF_LOSSLESS,
    ),
    TOOLS: Lever(
        "Remove the tools that no run calls",
        "Stops sending their schemas with every call.",
        "Keep any that is there for a rare case.",
        least=_LEAST_IF_LOSSLESS,
        in_agent="Take these out of the agent's list of tools.",
    ),
    "encoded": Lever(
        "Leave out encoded data",
        "Replaces long base64, hex and embeddings with a note of what they were.",
        "The agent can no longer pass such data on.",
        ("strip-encoded",),
    ),
    "repeats": Lever(
        "Send repeated content once",
        "Keeps one copy of what stands in the input twice.",
        "A rule that was repeated for emphasis is said once.",
        ("dedupe",),
    ),
    MASK: Lever(
        "Mask old results in steps",
        "Cuts old results down, in rare steps that spare the cache.",
        "The agent may have to fetch a masked result again.",
        (
            "mask-in-steps",
            "mask-in-steps:keep=5",
            "mask-in-steps:keep=10",
            "mask-in-steps:arguments=keep",
            "mask-in-steps:keep=10,arguments=keep",
            "mask-results:keep=10,step=20",
        ),
    ),
    "limit": Lever(
        "Cap the length of a result",
        "Cuts the middle out of a long result as it arrives, and keeps the ids and paths in it.",
        "The agent never sees that middle, and may have to ask for it.",
        ("shrink-results:limit=8000", "shrink-results:limit=20000"),
    ),
    FIELDS: Lever(
        "Return only the fields that are used",
        "Drops the fields of a result that no reply mentioned.",
        "A field can be read without being mentioned, so look over what goes.",
        in_agent="Have each tool return only the fields listed.",
    ),
    "reasoning": Lever(
        "Drop old reasoning",
        "Stops sending back the reasoning of earlier steps.",
        "The model may have to work a plan out again.",
        ("drop-reasoning", "drop-reasoning:keep=3"),
    ),
    "passages": Lever(
        "Send fewer retrieved passages",
        "Keeps the passages that best match the current turn.",
        "A match is by words, so a passage that answers in other words can go.",
        ("top-passages", "top-passages:k=6", "manifest"),
    ),
    "search": Lever(
        "Offer only the tools that match the turn",
        "Keeps the schemas that best match the current turn.",
        "The agent cannot call a tool that was left out.",
        ("tool-search", "tool-search:k=10"),
    ),
}
