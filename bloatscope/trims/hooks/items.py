"""Runs the trims on a framework's own messages, and says what to change in them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from bloatscope.trims.base import Trim
from bloatscope.trims.policy import Policy, read_policy
from bloatscope.trims.runtime import read_runtime_policy, trim_blocks
from ingest.dialects import anthropic, openai_chat
from ingest.dialects.base import Content, make_plain
from ingest.errors import Refusal
from ingest.jsonio import JsonObject
from ingest.model import Block, Call, Role, Seam

Message = tuple[Role, dict[Hashable, Content]]
"""Who speaks, and what each piece of the message says, under a key that the hook chooses."""


@dataclass
class Changes:
    dropped: set[Hashable] = field(default_factory=set)
    texts: dict[Hashable, str] = field(default_factory=dict)
    notes: dict[Hashable, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The user messages to insert before the piece with a key. Those for the end are under None."""


def read_hook_policy(policy: Policy) -> list[Trim]:
    """Read a policy once, when the agent is built, so that a mistake shows before the first call."""
    trims = read_policy(policy)
    if stateful := [trim.NAME for trim in trims if trim.NEEDS_MODEL or trim.NEEDS_EARLIER_CALLS]:
        raise Refusal(
            f"{stateful[0]} keeps a state for each conversation, and a hook serves many. "
            "Call bloatscope.trim with a TrimState instead."
        )
    return read_runtime_policy(trims)


def find_changes(messages: Sequence[Message], model: str | None, params: JsonObject, trims: Sequence[Trim]) -> Changes:
    blocks: list[Block] = []
    keys: list[Hashable] = []
    for role, contents in messages:
        read = make_plain(role, contents.values())
        # A prompt that holds documents is read as several blocks, of which all but the first go on with its text.
        own = iter(contents)
        for block in read:
            keys.append(keys[-1] if block.seam is Seam.TEXT else next(own))
        blocks += read
    dialect = anthropic.NAME if "claude" in (model or "") else openai_chat.NAME
    before, after = trim_blocks(blocks, Call(model=model, dialect=dialect, params=params), trims)
    left = {part.position: part for part in after}
    texts: dict[Hashable, list[str]] = defaultdict(list)
    changes, waiting = Changes(), []
    for part in after:
        if part.position is None:
            waiting.append(part.block.text)
        else:
            texts[keys[part.position]].append(part.block.text)
            changes.notes[keys[part.position]] += waiting
            waiting = []
    changes.notes[None] = waiting
    touched = {
        key for key, part in zip(keys, before, strict=True) if part.position not in left or left[part.position].changed
    }
    changes.dropped = touched - texts.keys()
    changes.texts = {key: "".join(texts[key]) for key in touched - changes.dropped}
    return changes
