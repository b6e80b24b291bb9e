"""Decides which conversations are trimmed, and keeps each in its arm from its first call to its last."""

from __future__ import annotations

from collections import OrderedDict

from ingest import dialects
from ingest.conversations import CONVINCING_TURNS, list_turns, spell_turn
from ingest.jsonio import JsonObject, digest
from ingest.model import Role

_REMEMBERED_KEYS = 200_000
_DIGESTS = 16**32


class Arms:
    """Draws by a hash of the run's name or of its opening, so that a restarted proxy draws the same.

    It remembers only what a request cannot show: the arm of a conversation whose opening is no longer sent.
    """

    def __init__(self, share: float) -> None:
        self._share = share
        self._known: OrderedDict[str, bool] = OrderedDict()

    def is_trimmed(self, body: JsonObject, run_id: str | None) -> bool:
        if run_id:
            return self._draw(digest(run_id))
        request = dialects.detect_request(body).read_request(body)
        blocks = list_turns(request.blocks)
        turns = [spell_turn(block) for block in blocks]
        # An agent may greet the user first, so the opening ends where it answers them.
        asked = next((at for at, block in enumerate(blocks) if block.role is Role.USER), 0)
        answered = next((at for at in range(asked, len(blocks)) if blocks[at].role is Role.ASSISTANT), len(blocks))
        opening = request.continues or digest(*turns[:answered])
        if opening in self._known:
            trimmed = self._known[opening]
        else:
            endings = (_key_ending(turns, end) for end in range(len(turns), answered, -1))
            if (found := next((key for key in endings if key in self._known), None)) is None:
                self.remember(found := opening, self._draw(digest(opening)))
            trimmed = self._known[found]
        if opening in self._known:
            self._known.move_to_end(opening)
        self.remember(_key_ending(turns, len(turns)), trimmed)
        return trimmed

    def remember(self, key: str, trimmed: bool) -> None:
        """Note the arm of whatever carries on from this key, such as the id of a response."""
        self._known[key] = trimmed
        if len(self._known) > _REMEMBERED_KEYS:
            self._known.popitem(last=False)

    def _draw(self, hashed: str) -> bool:
        return int(hashed, 16) < self._share * _DIGESTS


def _key_ending(turns: list[str], end: int) -> str:
    return digest("ending", *turns[max(0, end - CONVINCING_TURNS) : end])
