"""The one sender. It sends several requests at once, retries, keeps the receipt, and stops at a cap or when told."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from queue import Empty, SimpleQueue

from msgspec import Struct
from msgspec.structs import replace

from bloatscope.providers.answers import Answer
from bloatscope.providers.client import Attempt, attempt_request, open_client
from bloatscope.providers.endpoints import Endpoint
from bloatscope.text.wording import format_count, format_money
from bloatscope.tokens.prices import Prices
from bloatscope.tokens.text import count_text
from ingest.jsonio import JsonObject
from ingest.model import Usage

USUAL_CAP, USUAL_WORKERS = 5.0, 4
TOKENS_PER_DOLLAR = 200_000
"""Turns the spending cap into a cap in tokens, for a model with no price."""
_POLL_SECONDS = 0.05
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.5, 60
_UNTRIED_OVERRUN = 2.0
_USUAL_PROMPT_REPLY = 500
# Tokenizers differ by less than this, so a smaller count means that input was cut.
_LEAST_COUNTED, _LEAST_AT_A_WINDOW, _LEAST_MISSING = 0.6, 0.9, 300


@dataclass(frozen=True)
class ModelRequest:
    body: JsonObject
    expected: Usage
    receive: Callable[[Answer], Iterable[ModelRequest] | None]
    """Keeps the answer. It may return requests that follow from it, which are sent next."""


class Receipt(Struct, frozen=True):
    """What went out, with every retry."""

    requests: int = 0
    tokens: int = 0
    dollars: float | None = None
    """Is None for a model with no price."""
    estimated: int = 0
    """Counts the requests that were booked at their estimate, as when one timed out or was abandoned."""

    @property
    def spent(self) -> str:
        amount = format_count(self.tokens, "token") if self.dollars is None else format_money(self.dollars)
        return f"about {amount}" if self.estimated else amount

    def __str__(self) -> str:
        guessed = f" ({self.estimated:,} reported no usage, and count at their estimate)" if self.estimated else ""
        return f"{format_count(self.requests, 'request')}, {self.spent}{guessed}"


@dataclass(eq=False)
class _Pending:
    request: ModelRequest
    attempts: int = 0
    due: float = 0


class Sender:
    """`cap` is in US dollars. It counts from `receipt`, which is what earlier work on the same job spent."""

    def __init__(
        self,
        endpoint: Endpoint,
        prices: Prices | None = None,
        cap: float = USUAL_CAP,
        workers: int = USUAL_WORKERS,
        receipt: Receipt | None = None,
    ) -> None:
        self.endpoint, self.prices, self.cap, self.workers = endpoint, prices or Prices(), cap, workers
        self.is_priced = self.price(Usage(0)) is not None
        self.receipt = receipt or Receipt(dollars=0.0 if self.is_priced else None)
        self.answered = self.failed = 0
        self.stopped: str | None = None
        """Says why some requests were not sent."""
        self._cancelled = threading.Event()
        self._overrun = 0.0
        """Holds the most that a request has cost, as a multiple of its estimate."""

    def price(self, usage: Usage) -> float | None:
        return self.prices.cost(self.endpoint.model, usage)

    def describe_cap(self) -> str:
        if self.is_priced:
            return f"the spending cap of {format_money(self.cap)}"
        return f"the cap of {format_count(round(self.cap * TOKENS_PER_DOLLAR), 'token')} for a model with no price"

    def estimate(self, expected: Sequence[Usage]) -> str:
        """Say what such requests would cost: in dollars, or in tokens for a model with no price."""
        if self.is_priced:
            return format_money(sum(map(self._weigh, expected)))
        return format_count(sum(map(_count_tokens, expected)), "token")

    def describe_forecast(self, expected: Sequence[Usage]) -> str:
        requests, price = format_count(len(expected), "request"), self.estimate(expected)
        return f"{requests} to send to {self.endpoint.label}: about {price}, under {self.describe_cap()}."

    def affords(self, expected: Sequence[Usage], overrun: float = 1.0) -> bool:
        spent = (self.receipt.dollars or 0) if self.is_priced else self.receipt.tokens / TOKENS_PER_DOLLAR
        return spent + sum(map(self._weigh, expected)) * overrun <= self.cap

    def cancel(self) -> None:
        """Stop at once, from any thread. Requests under way are abandoned, and booked at their estimate."""
        self.stopped = "Cancelled."
        self._cancelled.set()

    def send(self, requests: Iterable[ModelRequest]) -> None:
        """Send the requests, and hand each its answer in the caller's thread."""
        open_client()
        source, queue = iter(requests), deque[_Pending]()
        under_way: list[_Pending] = []
        done: SimpleQueue[tuple[_Pending, Attempt | Exception, float]] = SimpleQueue()

        def attempt(pending: _Pending) -> None:
            started = time.monotonic()
            try:
                outcome: Attempt | Exception = attempt_request(self.endpoint, pending.request.body, self._cancelled)
            except Exception as fault:
                outcome = fault
            done.put((pending, outcome, time.monotonic() - started))

        try:
            while True:
                queue.extend(map(_Pending, islice(source, 0 if queue or self.stopped else 1)))
                if not under_way and (self.stopped or not queue):
                    return
                if queue and not self.stopped and len(under_way) < self.workers and queue[0].due <= time.monotonic():
                    # An estimate can be low, so each request is taken to overrun as much as the worst so far.
                    overrun = self._overrun or (_UNTRIED_OVERRUN if under_way else 1.0)
                    if self.affords([one.request.expected for one in (*under_way, queue[0])], overrun):
                        under_way.append(queue.popleft())
                        self.receipt = replace(self.receipt, requests=self.receipt.requests + 1)
                        # The thread is a daemon, so that a cancelled command need not wait for a slow server.
                        threading.Thread(target=attempt, args=(under_way[-1],), daemon=True).start()
                        continue
                    if not under_way:
                        self.stopped = f"Stopped at {self.describe_cap()}."
                        return
                try:
                    pending, outcome, seconds = done.get(timeout=_POLL_SECONDS)
                except Empty:
                    if self._cancelled.is_set():
                        return
                    continue
                if isinstance(outcome, Exception):
                    raise outcome
                under_way.remove(pending)
                queue.extendleft(reversed(self._settle(pending, outcome, seconds)))
        finally:
            for pending in under_way:
                self._book(Usage(), pending.request.expected)

    def _settle(self, pending: _Pending, outcome: Attempt, seconds: float) -> list[_Pending]:
        """Book an attempt, and return what is to be sent because of it."""
        answer, expected = replace(outcome.answer, seconds=seconds), pending.request.expected
        if outcome.retry_after is not None and pending.attempts < self.endpoint.retries and not self.stopped:
            wait = min(max(outcome.retry_after, _FIRST_WAIT_SECONDS * 2**pending.attempts), _LONGEST_WAIT_SECONDS)
            return [_Pending(pending.request, pending.attempts + 1, time.monotonic() + wait)]
        if (usage := outcome.usage) is not None:
            # Providers reject an input that is too long. Only other servers cut it without a word.
            cut = self.endpoint.url and not self.endpoint.is_azure and _is_truncated(usage.input, expected.input or 0)
            answer = replace(answer, input_tokens=usage.input, output_tokens=usage.output)
            answer = replace(answer, cost=self._book(usage, expected), truncated_from=expected.input if cut else None)
        if answer.error and self._cancelled.is_set():
            return []
        self.answered, self.failed = self.answered + (not answer.error), self.failed + bool(answer.error)
        if answer.fatal:
            self.stopped = answer.error
        return list(map(_Pending, pending.request.receive(answer) or ()))

    def _book(self, reported: Usage, expected: Usage) -> float | None:
        usage, old = reported if reported.input else expected, self.receipt
        cost = self.price(usage)
        dollars = old.dollars if cost is None else (old.dollars or 0) + cost
        tokens, guessed = old.tokens + _count_tokens(usage), old.estimated + (usage is expected)
        self.receipt = Receipt(old.requests, tokens, dollars, guessed)
        self._overrun = max(self._overrun, self._weigh(usage) / (self._weigh(expected) or float("inf")), 1.0)
        return cost

    def _weigh(self, usage: Usage) -> float:
        """Return what a request takes from the cap."""
        return (self.price(usage) or 0) if self.is_priced else _count_tokens(usage) / TOKENS_PER_DOLLAR


def forecast_prompt(prompt: str) -> Usage:
    return Usage(input=count_text(prompt), output=_USUAL_PROMPT_REPLY)


def _count_tokens(usage: Usage) -> int:
    return (usage.input or 0) + (usage.output or 0)


def _is_truncated(counted_tokens: int | None, sent: int) -> bool:
    """A count at a power of two is the server's window, so there a smaller gap is enough."""
    if not counted_tokens or sent - counted_tokens < _LEAST_MISSING:
        return False
    at_a_window = any(0 <= 2**power - counted_tokens <= 8 for power in range(9, 21))
    return counted_tokens < sent * (_LEAST_AT_A_WINDOW if at_a_window else _LEAST_COUNTED)
