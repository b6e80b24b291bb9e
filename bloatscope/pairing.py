"""Which result answers which tool call, and whether it reports a failure."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ingest.jsonio import embedded
from ingest.model import Block, Kind

_ERROR_OPENING = re.compile(
    r"\W{0,3}(?:\w*(?:error|exception)\b|traceback \(most recent|failed\b|fatal:)", re.IGNORECASE
)
_FAILED_STATUS = {"error", "failed", "failure"}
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
    """Many tools have no error flag, and say so in the result's text."""
    if result.error or (_ERROR_OPENING.match(result.text) and not result.text.startswith("{")):
        return True
    value = embedded(result.text) if len(result.text) < _LONGEST_ERROR else None
    if not isinstance(value, dict):
        return False
    if value.get("error") or value.get("success") is False or value.get("ok") is False:
        return True
    # A record whose own status is "failed", such as a payment, was still fetched successfully.
    return str(value.get("status")).lower() in _FAILED_STATUS and not any(str(key).endswith("id") for key in value)
