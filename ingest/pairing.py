"""Pairs tool calls with their results, and tells which results report a failure."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ingest.jsonio import parse_embedded
from ingest.model import Block, Kind

_ERROR_OPENING = re.compile(
    r"\W{0,3}(?:(?:(?:[\w.]*[a-z_.])?(?:Error|Exception)|(?i:(?:\w+_)?(?:error|exception)|failed))(?![\w/-]|\.\w)"
    r"|(?i:traceback \(most recent|fatal:|command failed|(?:exit (?:code|status)|returncode)\W{1,3}[1-9]))"
)
# These count only as the start of a one-line answer: further in, they may be what a search found.
_SHORT_ERROR = re.compile(
    r"(?:HTTP\S* )?[45]\d\d:? (?:bad |unauthori|forbidden|not found|conflict|too many|internal|service|\w+ error)"
    r"|(?:\w+ ){0,3}(?:timed out|(?:permission|access) denied|connection refused|rate limit exceeded)\b"
    r"|(?:an? )?(?:\w+ )?error (?:has )?occurred|unable to |could not |invalid \w+"
    r"|\S+\(\) (?:got an unexpected|missing \d+ required)",
    re.IGNORECASE,
)
_FAILED_STATUS = {"error", "failed", "failure", "timeout"}
_HTTP_STATUS_KEYS = ("status", "status_code", "statusCode", "http_status")
_ERROR_FLAGS = ("isError", "is_error")
_EXIT_KEYS = ("exit_code", "exitCode", "returncode", "return_code")
_WRAPPERS = ("result", "output", "content", "response", "message")
_TRACE_ID = re.compile(r"request|trace|correlation", re.IGNORECASE)
_ONE_LINE = 200
_LONGEST_ERROR = 4000


def pair_tools(blocks: Sequence[Block]) -> dict[int, int]:
    """Maps each call's index to its result's, and back. Ids repeat, so the nearest earlier call wins."""
    partner: dict[int, int] = {}
    by_id: dict[str, list[int]] = {}
    waiting: list[int] = []
    for index, block in enumerate(blocks):
        if block.kind is Kind.TOOL_CALL:
            if index and blocks[index - 1].kind is not Kind.TOOL_CALL:
                waiting = []
            waiting.append(index)
            if block.call_id:
                earlier = [call for call in by_id.get(block.call_id, ()) if call in waiting]
                by_id[block.call_id] = [*earlier, index]
        elif block.kind is Kind.TOOL_RESULT:
            if block.call_id in by_id:
                candidates = by_id[block.call_id or ""]
            else:
                candidates = [
                    call
                    for call in waiting
                    if not (block.call_id and blocks[call].call_id) and block.name in (None, blocks[call].name)
                ]
            open_calls = [call for call in candidates if call not in partner]
            if open_calls or (candidates and block.call_id):
                # A result sent again in shortened form still belongs to its call.
                call = (open_calls or candidates)[0]
                partner[index] = call
                partner.setdefault(call, index)
    return partner


def reports_failure(result: Block) -> bool:
    """Tell whether a result is an error. Many tools have no flag for that, and say so in their text."""
    return result.error or _tells_of_failure(result.text)


def _tells_of_failure(text: str) -> bool:
    value = parse_embedded(text) if len(text) < _LONGEST_ERROR else None
    if value is None:
        short = len(text) <= _ONE_LINE and "\n" not in text.strip()
        return not text.startswith("{") and bool(_ERROR_OPENING.match(text) or (short and _SHORT_ERROR.match(text)))
    if not isinstance(value, dict):
        return False
    # Gemini takes only objects as results, so a tool's plain answer comes wrapped.
    if len(value) == 1 and isinstance(inner := next(filter(None, map(value.get, _WRAPPERS)), None), str):
        return _tells_of_failure(inner)
    if value.get("error") or value.get("success") is False or value.get("ok") is False:
        return True
    if any(map(value.get, _ERROR_FLAGS)) or any(type(code) is int and code for code in map(value.get, _EXIT_KEYS)):
        return True
    failing = (
        str(value.get("status")).lower() in _FAILED_STATUS
        or (isinstance(value.get("errors"), list) and bool(value["errors"]) and not value.get("data"))
        or any(type(code) is int and 400 <= code < 600 for code in map(value.get, _HTTP_STATUS_KEYS))
    )
    # A record whose own status is "failed", such as a payment, was still fetched successfully.
    return failing and not any(str(key).lower().endswith("id") and not _TRACE_ID.match(str(key)) for key in value)
