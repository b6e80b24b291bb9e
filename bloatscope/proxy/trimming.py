"""Applies a policy to the calls of the conversations that are to have it, and tags every call with its arm."""

from __future__ import annotations

import logging
import re
import threading
from collections.abc import Sequence
from contextlib import suppress

from bloatscope.proxy.arms import Arms
from bloatscope.proxy.bodies import decode_body
from bloatscope.proxy.capture import Capture
from bloatscope.trims.base import Trim
from bloatscope.trims.runtime import trim
from ingest.errors import Refusal
from ingest.files import describe
from ingest.jsonio import dumps, loads

ARM_TAG, TRIMMED, CONTROL = "arm", "trimmed", "control"
_ID = re.compile(rb'"id": ?"([^"]+)"')
_log = logging.getLogger(__name__)


class Trimmer:
    def __init__(self, trims: Sequence[Trim], share: float) -> None:
        self._trims = trims
        self._arms = Arms(share) if share < 1 else None
        self._lock = threading.Lock()

    def apply(self, capture: Capture) -> None:
        """Replace the capture's request by the trimmed one. If that fails, it stays as it came."""
        tags = capture.labels["metadata"]
        # Both arms carry it, so that it selects one trial among several.
        tags.setdefault("policy", " ".join(map(str, self._trims)))
        try:
            body = loads(decode_body(capture.request, capture.request_encoding))
            with self._lock:
                chosen = self._arms is None or self._arms.is_trimmed(body, capture.labels.get("run_id"))
            tags[ARM_TAG] = (TRIMMED if chosen else CONTROL) if self._arms else tags.get(ARM_TAG, TRIMMED)
            if chosen and (smaller := trim(body, self._trims)) != body:
                capture.request, capture.request_encoding = dumps(smaller).encode(), ""
        except Exception as error:
            tags["trim-failed"] = "true"
            _log.warning("A call was sent untouched, since it could not be trimmed: %s.", describe(error).rstrip("."))

    def follow_response(self, capture: Capture) -> bool:
        """Note the arm of a stored response, before the client can refer to it. Return whether that is done."""
        if self._arms is None or not capture.url.path.rstrip("/").endswith("/responses"):
            return True
        with suppress(Refusal):
            response_ids = _ID.findall(capture.read_response())
            with self._lock:
                for found in response_ids:
                    self._arms.remember(
                        found.decode(errors="replace"), capture.labels["metadata"].get(ARM_TAG) == TRIMMED
                    )
            return bool(response_ids)
        return True
