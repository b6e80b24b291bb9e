"""Short ways to log a conversation as a framework sent it, and to pick out findings."""

import random

from bloatscope.analysis.findings.thresholds import Thresholds
from bloatscope.analysis.pipeline import analyse
from bloatscope.analysis.settings import Settings
from bloatscope.tokens.prices import PriceOverride
from tests.support.runs import run_of

MODEL = "house-model"


def logged(messages, sent=lambda history, number: history, **request):
    """A request for each assistant message. `sent` makes a call's input from the history before it."""
    replies = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
    return [
        {
            "run_id": "run",
            "timestamp": 1_780_000_000 + number,
            "request": {"model": MODEL, "messages": sent(messages[:at], number), **request},
            "response": {"choices": [{"message": messages[at]}]},
        }
        for number, at in enumerate(replies, 1)
    ]


def diagnosed(records, window=200_000, **thresholds):
    """At $2 a million input tokens, or $0.50 from the cache."""
    prices = {MODEL: PriceOverride(input=2, cached=0.5, output=8, window=window)}
    return analyse(run_of(*records), Settings(Thresholds(**thresholds), prices))


def of_kind(analysis, kind):
    return [finding for finding in analysis.findings if finding.kind == kind]


def kinds(analysis):
    return {finding.kind for finding in analysis.findings}


def marked(analysis, mark):
    return analysis.run.blocks[mark.position].text[mark.start : mark.end]


def prose(seed, words):
    """Made-up words, so that no two seeds share a topic."""
    draw = random.Random(seed)
    made = ("".join(draw.choice("bdgklmnprtvz") + draw.choice("aiou") for _ in range(3)) for _ in range(words))
    return " ".join(word + "." * (at % 12 == 11) for at, word in enumerate(made))


def record(seed, fields):
    draw = random.Random(seed)
    return {f"{prose(repr((seed, at)), 1)}_code": f"X{draw.randrange(10**6, 10**7)}" for at in range(fields)}
