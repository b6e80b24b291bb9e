"""Lists what happened in a run, one step for each message and tool call, and lines two such lists up."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from enum import StrEnum
from itertools import zip_longest

from msgspec import Struct

from bloatscope.analysis.evidence.actions import normalise_call
from bloatscope.text.differences import match_sequences
from bloatscope.text.terms import extract_terms, measure_likeness
from bloatscope.tokens.ledger import Ledger
from ingest.model import MAIN_THREAD, Kind, Role

_MOST_WEIGHED = 100_000
"""Pairs of steps. Longer lists are first split at the steps that are equal."""
_COMPARED_CHARACTERS = 2000


class StepKind(StrEnum):
    USER = "user"
    AGENT = "agent"
    TOOL = "tool"


class Relation(StrEnum):
    SAME = "same"
    OTHER_WORDS = "other-words"
    OTHER_TOOL = "other-tool"
    OTHER_ARGUMENTS = "other-arguments"
    OTHER_RESULT = "other-result"
    ONLY_A = "only-a"
    ONLY_B = "only-b"


class Step(Struct, kw_only=True):
    kind: StepKind
    tool: str | None
    text: str
    """The message, or the tool's arguments."""
    call: int
    position: int
    thread: str
    result: str | None = None
    result_tokens: int = 0
    failed: bool = False
    matched_at: int | None = None
    """For a tool call that the other run makes at another step, that step."""


class StepPair(Struct, frozen=True):
    step: int
    relation: Relation
    a: Step | None
    b: Step | None


_Key = tuple[StepKind, str | None, str]
_Places = tuple[int | None, int | None]


def align_steps(a: Ledger, b: Ledger) -> list[StepPair]:
    """Pair each step with its like in the other run. Steps are numbered from 1."""
    sides = _list_steps(a), _list_steps(b)
    keys = [[_identify(ledger, step) for step in steps] for ledger, steps in zip((a, b), sides, strict=True)]
    pairs = []
    unmatched: list[dict[_Key, deque[tuple[int, Step]]]] = [defaultdict(deque), defaultdict(deque)]
    for number, places in enumerate(_align(keys[0], keys[1]), 1):
        one, other = (None if at is None else steps[at] for at, steps in zip(places, sides, strict=True))
        own = [None if at is None else side[at] for at, side in zip(places, keys, strict=True)]
        pairs.append(StepPair(number, _relate(one, other, equal=own[0] == own[1]), one, other))
        for side, (step, key) in enumerate(zip((one, other), own, strict=True)):
            if step and key and step.tool and own[0] != own[1]:
                unmatched[side][key].append((number, step))
    for key, moved in unmatched[0].items():
        for (number, step), (other_number, twin) in zip(moved, unmatched[1][key], strict=False):
            step.matched_at, twin.matched_at = other_number, number
    return pairs


def _list_steps(ledger: Ledger) -> list[Step]:
    """List the main thread's steps, and then each sub-agent's, since threads that run at once mix by chance."""
    threads: dict[str, list[Step]] = {name: [] for name in (MAIN_THREAD, *ledger.lifetimes.threads)}
    made: dict[int, Step] = {}
    number = 1
    for at, block in enumerate(ledger.run.blocks if ledger.run.calls else ()):
        # What follows the last reply was never sent, and stays with that call.
        number = ledger.lifetimes.written_by.get(at) or ledger.lifetimes.first_sent(at) or number
        thread = ledger.run.call(number).thread
        steps = threads[thread]
        is_said = block.kind is Kind.TEXT and block.role in (Role.USER, Role.ASSISTANT) and block.text.strip()
        if is_said or block.kind is Kind.TOOL_CALL:
            kind = StepKind.TOOL if not is_said else StepKind.USER if block.role is Role.USER else StepKind.AGENT
            tool = None if is_said else block.name or "tool"
            made[at] = Step(kind=kind, tool=tool, text=block.text, call=number, position=at, thread=thread)
            steps.append(made[at])
        elif block.kind is Kind.TOOL_RESULT and steps:
            # An agent without tool calls writes its command in the message before the output.
            asker = made.get(ledger.partner.get(at, -1), steps[-1])
            if asker.result is None and asker.kind is not StepKind.USER:
                asker.result, asker.result_tokens, asker.failed = block.text, ledger.tokens[at], at in ledger.failed
    return [step for steps in threads.values() for step in steps]


def _identify(ledger: Ledger, step: Step) -> _Key:
    said = normalise_call(ledger.run.blocks[step.position]) if step.tool else " ".join(step.text.split())
    return step.kind, step.tool, said


def _relate(a: Step | None, b: Step | None, *, equal: bool) -> Relation:
    if not (a and b):
        return Relation.ONLY_A if a else Relation.ONLY_B
    if equal:
        both = a.result is not None and b.result is not None
        return Relation.OTHER_RESULT if both and str(a.result).split() != str(b.result).split() else Relation.SAME
    if a.tool is None:
        return Relation.OTHER_WORDS
    return Relation.OTHER_ARGUMENTS if a.tool == b.tool else Relation.OTHER_TOOL


def _align(a: Sequence[_Key], b: Sequence[_Key], detail: int = 3) -> Iterator[_Places]:
    """Yield the places that go together. `detail` is how much of two keys must be equal to split a long list there."""
    if len(a) * len(b) <= _MOST_WEIGHED:
        yield from _align_by_weight(a, b)
        return
    if detail == 1:
        # No kind of step is on both sides.
        yield from (*zip_longest(range(len(a)), ()), *zip_longest((), range(len(b))))
        return
    x = y = 0
    matches = match_sequences([key[:detail] for key in a], [key[:detail] for key in b])
    for to_x, to_y, size in [*matches, (len(a), len(b), 0)]:
        for one, other in _align(a[x:to_x], b[y:to_y], detail - 1):
            yield None if one is None else x + one, None if other is None else y + other
        x, y = to_x + size, to_y + size
        yield from zip(range(to_x, x), range(to_y, y), strict=True)


def _align_by_weight(a: Sequence[_Key], b: Sequence[_Key]) -> Iterator[_Places]:
    """Choose the pairs, in order, whose likeness adds up to the most. Tool calls count for more than words."""
    terms = [[extract_terms(key[2][:_COMPARED_CHARACTERS]) for key in side] for side in (a, b)]

    def weigh(x: int, y: int) -> int:
        if a[x][:2] != b[y][:2]:
            return 1 if a[x][0] is b[y][0] else -1
        likeness = 150 if a[x] == b[y] else round(100 * measure_likeness(terms[0][x], terms[1][y]))
        return 100 + 2 * likeness if a[x][1] else 10 + likeness

    best = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
    for x in reversed(range(len(a))):
        for y in reversed(range(len(b))):
            best[x][y] = max(best[x + 1][y + 1] + weigh(x, y), best[x + 1][y], best[x][y + 1])
    x = y = 0
    while x < len(a) or y < len(b):
        if x < len(a) and y < len(b) and best[x][y] == best[x + 1][y + 1] + weigh(x, y):
            yield x, y
            x, y = x + 1, y + 1
        elif x < len(a) and best[x][y] == best[x + 1][y]:
            yield x, None
            x += 1
        else:
            yield None, y
            y += 1
