"""Chains single changes into the history of each thing, in the order in which calls could have known them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from bloatscope.analysis.facts.language.decisions import Decision
from bloatscope.analysis.facts.language.links import Mention
from bloatscope.analysis.facts.language.passages import Speaker
from bloatscope.analysis.facts.naming import make_singular
from bloatscope.analysis.facts.values.model import Value, ValueKind, are_same, find_bucket

_WORD = re.compile(r"[^\W_]+|[+#]+(?!\w)")


@dataclass(slots=True)
class SpokenValue:
    identity: int
    """Equal for two spellings of one value."""
    mentions: list[Mention]
    """Where the reader found it. The first is the surest, or where it took over."""
    decision: Decision | None = None
    """The change that brought it."""

    @property
    def turn(self) -> int:
        return self.mentions[0].passage.turn

    def is_withdrawn(self, by: int) -> bool:
        return bool(self.decision and (withdrawn := self.decision.withdrawn_at) and withdrawn <= by)


Slot = list[SpokenValue]
"""One thing, with the values that it had in turn."""


class Tracker:
    def __init__(self) -> None:
        self._slots: list[Slot] = []
        self._holder: dict[int, tuple[Slot, int]] = {}
        """For each value, the slot that last had it, and at which step."""
        self._known: dict[Hashable, list[tuple[int, Value | tuple[str, ...]]]] = defaultdict(list)
        self._replaced: dict[tuple[int, int], SpokenValue] = {}
        """For each turn and value, the value whose place it took there."""
        self._count = 0

    def follow(self, decisions: Iterable[Decision]) -> list[Slot]:
        for decision in sorted(decisions, key=_rank):
            self._apply(decision)
        return self._slots

    def _apply(self, decision: Decision) -> None:
        old, new, _ = decision.link
        before, after = self._identify(old), self._identify(new)
        if before == after:
            return
        slot, step = self._holder.get(before, (None, 0))
        if slot:
            replaced = slot[step + 1].turn if step + 1 < len(slot) else None
            if replaced is None or old.passage.turn < replaced:
                slot[step].mentions.append(old)
            if not self._is_news(slot, new, after):
                return
            # A value that was replaced may since have been said of something else.
            if slot[-1].is_withdrawn(decision.known_at) or (replaced and old.passage.turn > replaced + 1):
                slot = None
        if rival := self._replaced.get((new.passage.turn, after)):
            # One value takes the place of one. The assistant may have said that one back in other words.
            if decision.certain and old.passage.turn == rival.turn + 1:
                rival.mentions.append(old)
            return
        if not slot:
            slot = [SpokenValue(before, [old])]
            self._slots.append(slot)
            self._holder[before] = slot, 0
        self._replaced[new.passage.turn, after] = slot[-1]
        slot.append(SpokenValue(after, [new], decision))
        self._holder[after] = slot, len(slot) - 1

    def _is_news(self, slot: Slot, new: Mention, identity: int) -> bool:
        # An assistant that says an earlier value again has slipped, and has not changed it back.
        slipped = new.passage.speaker is not Speaker.USER and self._holder.get(identity, (None, 0))[0] is slot
        return identity != slot[-1].identity and new.passage.turn > slot[-1].turn and not slipped

    def _identify(self, mention: Mention) -> int:
        """Number a value. A name may be shortened, as Ida Holm is to Ida."""
        spelt = tuple(map(make_singular, _WORD.findall(mention.text.lower())))
        named = mention.text.istitle() and "".join(spelt).isalpha()
        known = self._known[find_bucket(mention.value) if mention.value else spelt[:1] if named else spelt]
        for identity, other in known:
            if isinstance(other, Value):
                if mention.value and (other.sort is ValueKind.NUMBER or are_same(other, mention.value)):
                    return identity
            elif other[: len(spelt)] == spelt[: len(other)]:
                return identity
        self._count += 1
        known.append((self._count, mention.value or spelt))
        return self._count


def _rank(decision: Decision) -> tuple[int, int, bool, float]:
    """Order changes by time. Of those to one value, a certain one from the user's own words comes first."""
    old, new, chance = decision.link
    return decision.known_at, new.passage.turn, not (decision.certain and old.passage.speaker is Speaker.USER), -chance
