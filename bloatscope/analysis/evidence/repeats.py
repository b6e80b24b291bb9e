"""Finds the small copies in one request. Each is too short to be a duplicate by itself, but they add up."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import lru_cache
from itertools import groupby, islice

from msgspec import Struct

from bloatscope.text.marks import Mark
from bloatscope.text.terms import split_sentences
from ingest.model import Block, Kind, Role

_FRAGMENT = re.compile(r"""(?:\\[nrt]|[\s'*#,-])*+([^\n.!?。？！"\\:<>{}\[\]]*+)([.!?。？！]*+|:)""")  # noqa: RUF001
_LABEL = re.compile(r"(?:\W*(?:user|human|assistant|ai|bot|model|agent|customer|role|content|text|type)\b)*\W*", re.I)
_NUMBER = re.compile(r"\d+")
_SHORTEST_SENTENCE = 20
_SHORTEST_NOTE = 30
_FEWEST_NOTES = 4
_LONGEST_PERIOD = 8
_OPENING = 24
_OPENING_FRAGMENTS = 3
_EDGE = 400


class Pattern(Enum):
    TURNS = auto()
    """Whole turns are added to the history again."""
    INSTRUCTION = auto()
    """A sentence is appended to the instructions again and again."""
    PASTE = auto()
    """The conversation so far is written into a message."""
    NOTE = auto()
    """The same sentence is added to message after message."""


class Repeat(Struct, frozen=True):
    original: Mark
    copy: Mark
    pattern: Pattern


def find_repeats(blocks: Sequence[Block]) -> list[Repeat]:
    """Find the copies that can go. They never overlap, and their positions are indexes into `blocks`."""
    found = _find_turns(blocks)
    taken = {repeat.copy.position for repeat in found}
    for find in (_find_pastes, _find_instructions, _find_notes):
        more = list(find({at: block for at, block in enumerate(blocks) if block.kind is Kind.TEXT and at not in taken}))
        taken.update(repeat.copy.position for repeat in more)
        found += more
    return found


def _find_turns(blocks: Sequence[Block]) -> list[Repeat]:
    """People do say "yes" twice, so a turn is a copy only straight after itself, or in a stretch that repeats."""
    turns = [at for at, block in enumerate(blocks) if block.role is not Role.SYSTEM and _is_identifiable(block)]
    keys = [blocks[at].key for at in turns]
    if len(set(keys)) == len(keys):
        return []
    first: dict[str, int] = {}
    stretches: set[tuple[str, ...]] = set()
    copies: set[int] = set()
    for index, key in enumerate(keys):
        first.setdefault(key, index)
        if index and key == keys[index - 1] and turns[index - 1] == turns[index] - 1:
            copies.add(index)
        if index >= 2 and keys[index : index + 2] == keys[:2]:
            copies.update((index, index + 1))
        stretch = tuple(keys[index : index + 3])
        if stretch in stretches:
            copies.update(range(index, index + 3))
        stretches.add(stretch)
    # The request must still end with what it asks.
    if keys[max(set(range(len(keys))) - copies)] != keys[-1]:
        copies.discard(len(keys) - 1)
    return [Repeat(Mark(turns[first[keys[index]]]), Mark(turns[index]), Pattern.TURNS) for index in sorted(copies)]


def _is_identifiable(block: Block) -> bool:
    """Without an id, a tool call that was copied cannot be told from one that was made again."""
    return bool(block.call_id or (block.kind is Kind.TEXT and block.text.strip()))


def _find_pastes(texts: dict[int, Block]) -> Iterator[Repeat]:
    replies = [block.text for block in texts.values() if block.role is Role.ASSISTANT]
    prompts = "\n".join(block.text for block in texts.values() if block.role is not Role.ASSISTANT)
    if not any(_opens_alike(reply, prompts) for reply in replies[:2] + replies[2:][-2:]):
        return
    seen: dict[str, Mark] = {}
    replied: dict[str, set[str]] = {}
    # The turns are the originals, even of a paste in the instructions, which come before them.
    for at in sorted(texts, key=lambda at: texts[at].role is Role.SYSTEM):
        fragments = list(_split_fragments(texts[at].text))
        if texts[at].role is Role.ASSISTANT:
            replied.update({text: {text for text, _, _ in fragments} for text, _, _ in fragments[:1]})
        else:
            for stretch in (list(group) for known, group in groupby(fragments, lambda f: f[0] in seen) if known):
                held, start, end = {text for text, _, _ in stretch}, stretch[0][1], stretch[-1][2]
                # A user may quote from a reply. Only a program pastes a whole one with the user's own side.
                whole = any(replied[text] <= held for text in held & replied.keys())
                asked = any(texts[seen[text].position].role is Role.USER for text in held)
                if whole and asked and end - start >= _SHORTEST_NOTE:
                    yield Repeat(seen[stretch[0][0]], Mark(at, start, end), Pattern.PASTE)
        for text, start, end in fragments:
            seen.setdefault(text, Mark(at, start, end))


def _opens_alike(reply: str, prompts: str) -> bool:
    """Tell whether the prompts hold the start of a reply. Its first words alone may be a mere "Thank you"."""
    openings = [fragment[:_OPENING] for fragment, _, _ in islice(_split_fragments(reply), _OPENING_FRAGMENTS)]
    return bool(openings) and all(opening in prompts for opening in openings)


def _split_fragments(text: str) -> Iterator[tuple[str, int, int]]:
    """Split text so that a turn gives the same pieces on its own as under a speaker's name, in JSON or in tags."""
    for found in _FRAGMENT.finditer(text):
        fragment = found[1].strip(" ',")
        names_speaker = text[found.end() : found.end() + 1] == ":" and fragment.isalpha()
        if not (names_speaker or _LABEL.fullmatch(fragment)):
            yield fragment, found.start(1), found.end()


def _find_instructions(texts: dict[int, Block]) -> Iterator[Repeat]:
    positions = [at for at, block in texts.items() if block.role is Role.SYSTEM]
    for pair in _find_appended(tuple(texts[at].text for at in positions)):
        original, copy = (Mark(positions[mark.position], mark.start, mark.end) for mark in pair)
        yield Repeat(original, copy, Pattern.INSTRUCTION)


# The same instructions open run after run.
@lru_cache(maxsize=64)
def _find_appended(texts: tuple[str, ...]) -> list[tuple[Mark, Mark]]:
    """Sections and examples share sentences on purpose, so a copy counts only with nothing new since the last."""
    sentences = [
        (found[0].strip(), Mark(at, *found.span())) for at, text in enumerate(texts) for found in split_sentences(text)
    ]
    shapes = [_NUMBER.sub("0", text) for text, _ in sentences]
    uses = Counter(shapes)
    first: dict[str, Mark] = {}
    latest: dict[str, int] = {}
    pairs = []
    for index, (text, mark) in enumerate(sentences):
        since = latest.get(text, -_LONGEST_PERIOD - 1)
        if len(text) >= _SHORTEST_SENTENCE and index - since <= _LONGEST_PERIOD and any(map(str.isalpha, text)):
            between = range(since + 1, index)
            # A clock may stand between two copies. The rows of a table or the fields of an example may not.
            clocks = sum(latest.get(sentences[at][0]) == at and shapes[at] != sentences[at][0] for at in between)
            if clocks <= 1 and all(uses[shapes[at]] >= uses[shapes[index]] for at in between):
                pairs.append((first[text], mark))
        first.setdefault(text, mark)
        latest[text] = index
    return pairs


def _find_notes(texts: dict[int, Block]) -> Iterator[Repeat]:
    """The first and the latest copy stay, since a note is often meant to stand next to the question."""
    messages = [(at, block.text) for at, block in texts.items() if block.role is Role.USER]
    places: dict[str, list[Mark]] = defaultdict(list)
    for at, text in messages if len(messages) >= _FEWEST_NOTES else ():
        sentences = list(split_sentences(text, max(0, len(text) - _EDGE)))
        # A message that is nothing else is the user's own.
        for found in sentences[1:]:
            if len(found[0]) >= _SHORTEST_NOTE:
                places[found[0]].append(Mark(at, *found.span()))
    for marks in places.values():
        if len({mark.position for mark in marks}) >= max(_FEWEST_NOTES, 0.75 * len(messages)):
            yield from (Repeat(marks[0], mark, Pattern.NOTE) for mark in marks[1:-1])
