"""Finds a case's labelled values in its passages, and turns them into the targets that the networks learn."""

from __future__ import annotations

import gzip
import json
import random
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.facts import Case, Change
from bloatscope.analysis.facts.language.excerpts import Conversation, Excerpt
from bloatscope.analysis.facts.language.leads import flag_pieces
from bloatscope.analysis.facts.language.passages import Speaker, scan_passage
from bloatscope.analysis.facts.language.stamps import order_entries
from bloatscope.analysis.facts.language.vocabulary import Floats, Pieces
from bloatscope.analysis.facts.naming import stands_alone
from bloatscope.analysis.facts.thread import split_threads
from bloatscope.text.fields import Stretch
from bloatscope.tokens.ledger import Ledger
from ingest.jsonio import JsonObject

_SHORT = 2


class Place(NamedTuple):
    passage: int
    start: int
    end: int


class PlacedChange(NamedTuple):
    olds: list[Place]
    """Where the old value surely stands for this fact, before the change."""
    news: list[Place]
    """Where the new value stands, from the change on."""


class Example(NamedTuple):
    name: str
    conversation: Conversation
    flags: list[Floats]
    changes: list[PlacedChange]
    unsure: list[Place]
    """Places that may or may not be replaced, as far as the labels say."""


class Sample(NamedTuple):
    excerpt: Excerpt
    links: np.ndarray
    """For each two pieces, whether the first is replaced by the second."""
    weights: np.ndarray
    """1 for each piece, or 0 where the labels do not say whether it was replaced."""
    joined: np.ndarray
    """Whether a piece continues a value: 1, 0, or -1 where the labels do not say."""


def read_dialogues(path: Path) -> list[Case]:
    """Read cases derived from public dialogues: JSON lines with `messages`, `superseded` and `ignore`."""
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [
            Case(row["id"], row["messages"], [*_chain(row["superseded"])], arguable=[it["old"] for it in row["ignore"]])
            for row in map(json.loads, lines)
        ]


def _chain(labels: list[JsonObject]) -> Iterator[Change]:
    """The labels name a fact's last value as the new one. Each value is in fact replaced by the next."""
    ordered = sorted(labels, key=lambda it: (it["key"], it["new"], it["message"]))
    for _, group in groupby(ordered, lambda it: (it["key"], it["new"])):
        steps = list(group)
        values = [[it["old"], *it.get("also", [])] for it in steps] + [[steps[0]["new"], *steps[0].get("new_also", [])]]
        yield from (Change(values[at], values[at + 1], step["message"]) for at, step in enumerate(steps))


def splice(case: Case, other: Case, chance: random.Random) -> Case:
    """Put another conversation before a case, or one without changes into it, for long gaps and unrelated values."""
    turns = [at for at, message in enumerate(case.messages) if at and message["role"] == "user"]
    at = chance.choice(turns) if turns and not other.superseded and chance.random() < 0.5 else 0
    filler = [message for message in other.messages[: -1 if other.stale else None] if message["role"] != "system"]
    filler = json.loads(json.dumps(filler).replace('id": "c', 'id": "other'))
    messages = [*case.messages[:at], *filler, *case.messages[at:]]
    return replace(case, messages=messages, superseded=[*case.superseded, *other.superseded])


def list_rules(cases: list[Case]) -> list[str]:
    """Return the system prompts in which nothing is replaced, leaving out the lists of memories."""
    prompts = (it["content"] for case in cases if not case.superseded for it in case.messages if it["role"] == "system")
    return [prompt for prompt in prompts if prompt.isascii() and not order_entries(prompt)]


def add_policy(case: Case, rules: list[str], chance: random.Random) -> Case:
    """Open a case with a long system prompt, as real runs do. Its sentences make false leads from far back."""
    policy = {"role": "system", "content": "\n".join(chance.sample(rules, chance.randrange(8, 30)))}
    changes = [change._replace(message=change.message + 1) for change in case.superseded]
    return replace(case, messages=[policy, *case.messages], superseded=changes)


def find_spellings(text: str, spellings: list[str]) -> list[Stretch]:
    found = [match.span() for it in spellings for match in re.finditer(re.escape(it), text, re.IGNORECASE) if it]
    return [stretch for stretch in found if stands_alone(text, *stretch)]


def make_example(case: Case, cut: Callable[[str], Pieces]) -> Example:
    conversation = Conversation(split_threads(Ledger(case.read_run()))[0], cut)
    passages = conversation.passages

    def find(spellings: list[str]) -> list[Place]:
        found = [
            Place(at, *it) for at, passage in enumerate(passages) for it in find_spellings(passage.text, spellings)
        ]
        return sorted(it for it in set(found) if not any(_lies_in(it, other) for other in found))

    changes, unsure = [], find(case.arguable)
    for change in case.superseded:
        olds, news = find(change.old), find(change.new)
        unsure += olds
        olds = [it for it in olds if passages[it.passage].position >= change.message]
        olds, news = ([it for it in own if not any(_lies_in(it, big) for big in olds + news)] for own in (olds, news))
        turn = passages[olds[0].passage].turn if olds else len(passages)
        # A value that was changed back is labelled only as the new one.
        unsure += [it for it in news if passages[it.passage].turn < turn]
        if news := [it for it in news if passages[it.passage].turn > turn]:
            # The assistant may offer a value some time before the user takes it.
            soon = [it for it in news if passages[it.passage].turn <= passages[news[0].passage].turn + 1]
            arrival = passages[min(soon, key=lambda it: passages[it.passage].speaker is not Speaker.USER).passage]
            before = [it for it in olds if passages[it.passage].turn < arrival.turn]
            # A second place in one message, or a short value some turns on, may stand for something else.
            firsts = [next(group) for _, group in groupby(before, lambda it: passages[it.passage].turn)]
            sure = [it for it in firsts if it.end - it.start > _SHORT or passages[it.passage].turn <= turn + 1]
            changes.append(PlacedChange(sure, [it for it in news if passages[it.passage].turn >= arrival.turn]))
    return Example(case.name, conversation, list(flag_pieces(passages, cut)), changes, unsure)


def _lies_in(place: Place, other: Place) -> bool:
    return place != other and place.passage == other.passage and other.start <= place.start and place.end <= other.end


def make_sample(example: Example, chosen: tuple[int, ...]) -> Sample:
    passages, excerpt = example.conversation.passages, example.conversation.cut_excerpt(chosen)
    size, (starts, ends) = len(excerpt.ids), excerpt.stretches.T
    links, weights, joined = np.zeros((size, size), bool), np.ones(size, np.float32), np.full(size + 1, -1, np.float32)

    def cover(places: list[Place]) -> list[np.ndarray]:
        found = (
            np.flatnonzero((excerpt.passages == at) & (starts < end) & (ends > start)) for at, start, end in places
        )
        return [pieces for pieces in found if len(pieces)]

    def widen(place: Place) -> Place:
        """The label may name a number without its unit, or part of a date. The rest is no fault."""
        for start, end, _ in scan_passage(passages[place.passage].text):
            if start < place.end and end > place.start:
                place = Place(place.passage, min(start, place.start), max(end, place.end))
        return place

    for pieces in cover([widen(place) for place in example.unsure]):
        weights[pieces] = 0
    for change in example.changes:
        olds, news = cover(change.olds), cover(change.news)
        for pieces in olds + news:
            joined[pieces], joined[[pieces[0], pieces[-1] + 1]] = 1, 0
        for pieces in olds:
            if news:
                links[np.ix_(pieces, np.concatenate(news))] = True
            if news or excerpt.turns[-1] < passages[change.news[0].passage].turn - 1:
                weights[pieces] = 1
    return Sample(excerpt, links & excerpt.allowed, weights, joined[:-1])
