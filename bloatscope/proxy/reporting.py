"""Prints the proxy's reports on standard error, and repeats none more than once a minute."""

from __future__ import annotations

import logging
import time

_QUIET_SECONDS = 60
_REMEMBERED = 1000


def report_to_terminal() -> None:
    handler, last_said = logging.StreamHandler(), dict[str, float]()

    def is_news(record: logging.LogRecord) -> bool:
        message, now = record.getMessage(), time.monotonic()
        if message in last_said and now < last_said[message] + _QUIET_SECONDS:
            return False
        if len(last_said) > _REMEMBERED:
            last_said.clear()
        last_said[message] = now
        return True

    handler.addFilter(is_news)
    logging.getLogger(__package__).addHandler(handler)
    # The server's own report of a malformed request quotes it, and with it any key.
    logging.getLogger("aiohttp").setLevel(logging.CRITICAL)
