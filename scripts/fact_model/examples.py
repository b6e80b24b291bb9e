"""Turns labelled cases into the arrays that the networks learn from."""

from __future__ import annotations

import gzip
import json
import random
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.facts import Case, Change
from bloatscope.analysis.facts.language.arguments import Arguments
from bloatscope.analysis.facts.language.conversation import Conversation, ValuePlace
from bloatscope.analysis.facts.language.mentions import ParsedText, read_words
from bloatscope.analysis.facts.language.pairs import propose_pairs
from bloatscope.analysis.facts.language.passages import Speaker, cut_passages
from bloatscope.analysis.facts.language.vocabulary import Floats, Indexes, Vocabulary
from bloatscope.analysis.facts.naming import stands_alone
from bloatscope.analysis.facts.thread import split_threads
from bloatscope.text.fields import Stretch, walk_leaves
from bloatscope.tokens.ledger import Ledger
from ingest.jsonio import parse_embedded

IGNORED, UNCHANGED = -2, -1
_EXTRA_LETTERS = 25


class Example(NamedTuple):
    words: NDArray[np.float16]
    lengths: Indexes
    spans: Indexes
    passages_of_places: Indexes
    rows: Indexes
    evidence: NDArray[np.float16]
    changes: Indexes
    """For each pair, the index of the change that it shows, or `UNCHANGED`, or `IGNORED`."""
    first: NDArray[np.bool_]
    """The pair's new value stands where the change was first made."""
    labelled: int
    conversation: Conversation


def read_dialogues(path: Path) -> list[Case]:
    """Read cases derived from public dialogues: JSON lines with `messages`, `superseded` and `ignore`."""
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [
            Case(
                row["id"],
                row["messages"],
                [
                    Change([it["old"], *it.get("also", [])], [it["new"], *it.get("new_also", [])], it["message"])
                    for it in row["superseded"]
                ],
                arguable=[it["old"] for it in row["ignore"]],
            )
            for row in map(json.loads, lines)
        ]


def splice(case: Case, other: Case, chance: random.Random) -> Case:
    """Put another conversation before a case, or one without changes into it, for long gaps and unrelated values."""
    turns = [at for at, message in enumerate(case.messages) if at and message["role"] == "user"]
    at = chance.choice(turns) if turns and not other.superseded and chance.random() < 0.5 else 0
    filler = [message for message in other.messages[: -1 if other.stale else None] if message["role"] != "system"]
    filler = json.loads(json.dumps(filler).replace('id": "c', 'id": "other'))
    messages = [*case.messages[:at], *filler, *case.messages[at:]]
    return replace(case, messages=messages, superseded=[*case.superseded, *other.superseded])


def find_spellings(text: str, spellings: list[str]) -> list[Stretch]:
    found = [match.span() for it in spellings for match in re.finditer(re.escape(it), text, re.IGNORECASE) if it]
    return [stretch for stretch in found if stands_alone(text, *stretch)]


def list_tagged(case: Case, vocabulary: Vocabulary) -> Iterator[tuple[Floats, Floats]]:
    """Yield each passage's words, with their two targets: 1, 0, or -1 where the labels do not say."""
    labelled = [spelling for change in case.superseded for spelling in (*change.old, *change.new)]
    calls = (call["function"]["arguments"] for message in case.messages for call in message.get("tool_calls", ()))
    passed = [
        str(value) for call in calls for _, value in walk_leaves(parse_embedded(call)) if str(value).count(" ") < 3
    ]
    for message in case.messages:
        for _, text in cut_passages(message["content"] or ""):
            values = find_spellings(text, labelled + passed + case.arguable)
            if not values and not (case.superseded and len(case.messages) < 6):
                continue
            words = read_words(text, vocabulary)
            starts, ends = np.array(words.stretches).T
            targets = np.full((len(starts), 2), (0, -1), np.float32)
            for first, last in words.typed:
                targets[first : last + 1, 0] = -1
            for start, end in sorted(values, key=lambda stretch: stretch[1] - stretch[0]):
                if len(inside := np.flatnonzero((starts < end) & (ends > start))):
                    targets[inside] = 1
                    targets[inside[0], 1] = targets[inside[-1] + 1 : inside[-1] + 2, 1] = 0
            yield words.inputs, targets


def make_example(case: Case, parse: Callable[[str], ParsedText]) -> Example | None:
    thread = split_threads(Ledger(case.read_run()))[0]
    conversation = Conversation(thread, parse)
    if len(conversation.places) < 2 or not len((pairs := propose_pairs(conversation, Arguments(thread))).rows):
        return None
    news, olds = pairs.rows[:, 0] - 1, pairs.rows[:, 1] - 1
    changes, first = np.full(len(news), UNCHANGED), np.zeros(len(news), bool)
    places = conversation.places
    arguable = [place.index for place in _find_places(conversation, case.arguable) if place.speaker is Speaker.USER]
    changes[np.isin(olds, arguable)] = IGNORED
    labelled = [[_find_places(conversation, side) for side in change[:2]] for change in case.superseded]
    for old, new in labelled:
        # A value that was changed back is labelled once, and a new value may be spelt in a way that is not listed.
        changes[
            np.isin(olds, [it.index for it in new]) & np.isin(news, [it.index for it in old]) & _changed_back(old, new)
        ] = IGNORED
    for index, (change, (old, new)) in enumerate(zip(case.superseded, labelled, strict=True)):
        old = [place for place in old if place.mark.position >= change.message]
        shown = np.isin(olds, [place.index for place in old]) & np.isin(news, [place.index for place in new])
        changes[shown] = index
        if made := [places[at] for at in np.unique(news[shown])]:
            first |= shown & (news == min(made, key=lambda place: place.speaker is not Speaker.USER).index)
        elif not new:
            changes[np.isin(olds, [place.index for place in old])] = IGNORED
    inputs = list(conversation.list_reader_inputs())
    return Example(
        np.concatenate([words for words, _ in inputs], dtype=np.float16),
        np.array([len(words) for words, _ in inputs]),
        np.concatenate([spans for _, spans in inputs]),
        np.array([place.passage for place in places]),
        *(pairs.rows, pairs.evidence.astype(np.float16), changes, first, len(case.superseded), conversation),
    )


def _changed_back(old: list[ValuePlace], new: list[ValuePlace]) -> bool:
    return bool(old and new) and new[0].passage < old[0].passage


def _find_places(conversation: Conversation, spellings: list[str]) -> list[ValuePlace]:
    """Return the places that spell the value, and those that the product takes for the same value."""
    identities = set()
    for passage in conversation.passages:
        for start, end in find_spellings(passage.source.text, spellings):
            overlaps = {
                place.identity: min(end, place.mention.end) - max(start, place.mention.start)
                for place in passage.places
                if place.mention.start < end and start < place.mention.end
                if len(place.mention.text) <= end - start + _EXTRA_LETTERS
            }
            identities |= {max(overlaps, key=overlaps.__getitem__)} if overlaps else set()
    return [place for place in conversation.places if place.identity in identities]
