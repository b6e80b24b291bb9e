"""Which tool calls were passed a value that somebody said."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable
from functools import cached_property, lru_cache
from typing import NamedTuple

from bloatscope.analysis.facts.language.links import Mention
from bloatscope.analysis.facts.thread import Thread, ToolUse
from bloatscope.analysis.facts.values.model import WORDS, Value, find_bucket
from bloatscope.analysis.facts.values.scanner import scan
from bloatscope.text.fields import Path, walk_leaves

_LONGEST_VALUE = 120


class Argument(NamedTuple):
    position: int
    use: ToolUse
    path: Path

    @property
    def field(self) -> str:
        return next(step for step in reversed(self.path) if isinstance(step, str))


class Arguments:
    def __init__(self, thread: Thread) -> None:
        self._thread = thread

    @cached_property
    def _passed(self) -> dict[Hashable, list[Argument]]:
        passed = defaultdict(list)
        for use in self._thread.uses:
            for path, value in walk_leaves(use.arguments):
                if use.call is not None and type(value) in (str, int, float) and len(str(value)) <= _LONGEST_VALUE:
                    passed[_key_of_argument(str(value))].append(Argument(use.call, use, path))
        return passed

    def find_last(self, mention: Mention, before: int) -> Argument | None:
        """Return the last argument with this value in a call before the position."""
        passed = self._passed.get(_key(mention.text, mention.value), [])
        index = bisect_left(passed, before, key=lambda argument: argument.position)
        return passed[index - 1] if index else None


@lru_cache(maxsize=16_384)
def _key_of_argument(text: str) -> Hashable:
    found = scan(text)
    whole = found and found[0].start == 0 and 2 * found[0].end > len(text) and found[0].value.sort not in WORDS
    return _key(text, found[0].value if whole else None)


def _key(text: str, value: Value | None) -> Hashable:
    return find_bucket(value) if value else text.lower().replace("_", " ")
