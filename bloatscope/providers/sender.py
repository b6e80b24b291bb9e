"""Sends many requests at once, within a spending cap, and stops when told to."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from queue import Empty, SimpleQueue
from typing import TypeVar

from bloatscope.providers.answers import Answer
from bloatscope.providers.client import send
from bloatscope.providers.endpoints import Endpoint
from bloatscope.text.wording import money
from bloatscope.tokens.prices import Prices
from ingest.jsonio import JsonObject

Tag = TypeVar("Tag")
_POLL_SECONDS = 0.1
_UNTRIED_OVERRUN = 2.0


class Sender:
    """One endpoint and one purse. `cap` is in US dollars, and can only hold where the model's price is known."""

    def __init__(
        self, endpoint: Endpoint, prices: Prices | None = None, cap: float | None = None, workers: int = 4
    ) -> None:
        self.endpoint, self.prices, self.cap, self.workers = endpoint, prices, cap, workers
        self.spent = 0.0
        self.finished = 0
        self.stopped: str | None = None
        """Why some requests were not sent."""
        self._cancelled = threading.Event()
        self._overrun = 0.0
        """The most that a request has cost, as a multiple of its estimate."""

    def cancel(self) -> None:
        """From any thread. Requests under way are abandoned."""
        self.stopped = "Cancelled."
        self._cancelled.set()

    def each(self, requests: Iterable[tuple[Tag, JsonObject, float | None]]) -> Iterator[tuple[Tag, Answer]]:
        """Takes a tag, a body and its expected cost for each request. Yields answers as they arrive."""
        done: SimpleQueue[tuple[Tag, Answer | Exception, float]] = SimpleQueue()
        waiting, under_way, reserved = iter(requests), 0, 0.0

        def work(tag: Tag, body: JsonObject, expected: float) -> None:
            try:
                done.put((tag, send(self.endpoint, body, self.prices), expected))
            except Exception as fault:
                done.put((tag, fault, expected))

        upcoming = next(waiting, None)
        while under_way or (upcoming and not self.stopped):
            if upcoming and not self.stopped and under_way < self.workers:
                tag, body, expected = upcoming[0], upcoming[1], upcoming[2] or 0.0
                if self._affords(reserved, expected):
                    # A daemon, so that an interrupted command need not wait for a slow server.
                    threading.Thread(target=work, args=(tag, body, expected), daemon=True).start()
                    under_way, reserved, upcoming = under_way + 1, reserved + expected, next(waiting, None)
                    continue
                if not under_way:
                    self.stopped = f"Stopped at the spending cap of {money(self.cap)}."
                    return
            try:
                tag, answer, expected = done.get(timeout=_POLL_SECONDS)
            except Empty:
                if self._cancelled.is_set():
                    return
                continue
            if isinstance(answer, Exception):
                raise answer
            under_way, reserved = under_way - 1, reserved - expected
            self._book(answer, expected)
            yield tag, answer

    def _affords(self, reserved: float, expected: float) -> bool:
        """An estimate can be low, so each request is taken to overrun as much as the worst so far."""
        overrun = self._overrun or (_UNTRIED_OVERRUN if reserved else 1.0)
        return self.cap is None or self.spent + (reserved + expected) * overrun <= self.cap

    def _book(self, answer: Answer, expected: float) -> None:
        self.finished += 1
        if answer.error is None:
            cost = expected if answer.cost is None else answer.cost
            self.spent += cost
            self._overrun = max(self._overrun, cost / expected if expected else 0.0, 1.0)
        elif answer.fatal:
            self.stopped = answer.error
