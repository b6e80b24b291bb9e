"""Follows a conversation that its agent edits as it goes, so that each call gets the messages that it was sent."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from msgspec.structs import replace

from ingest.builder import RunBuilder
from ingest.dialects.base import Blocks
from ingest.model import MAIN_THREAD, Call


class MessageHistory:
    """The messages of one thread, each under a key by which it can later be replaced, dropped or brought back."""

    def __init__(self, builder: RunBuilder | None = None, thread: str = MAIN_THREAD) -> None:
        self.builder = builder or RunBuilder()
        self.messages: dict[Hashable, Blocks] = {}
        """Every message so far, sent or not."""
        self._thread = thread
        self._sent: dict[Hashable, None] = {}
        self._added: list[Blocks] = []
        self._edited = False

    @property
    def keys(self) -> list[Hashable]:
        """The keys of the messages that the next call will be sent."""
        return list(self._sent)

    def add(self, blocks: Blocks, key: Hashable = None) -> None:
        """Add a message at the end, or replace the one that has this key."""
        key = object() if key is None else key
        if key in self.messages:
            self._edited |= self.messages[key] != blocks
        else:
            self._sent[key] = None
            self._added.append(blocks)
        self.messages[key] = blocks

    def keep(self, keys: Iterable[Hashable]) -> None:
        """Send only these messages from now on, in this order."""
        self._sent = dict.fromkeys(key for key in keys if key in self.messages)
        self._edited = True

    def forget(self, *keys: Hashable) -> None:
        for key in keys:
            self._edited |= key in self._sent
            self._sent.pop(key, None)

    def call(self, call: Call, reply: Blocks = (), key: Hashable = None) -> None:
        """Record a call that was sent the messages so far. Its reply joins them."""
        if self._edited:
            self.builder.reset(self._thread, [block for key in self._sent for block in self.messages[key]])
        else:
            self.builder.extend(self._thread, [block for blocks in self._added for block in blocks])
        self.builder.call(replace(call, thread=self._thread), reply)
        self._edited = False
        self.add(reply, key)
        self._added = []
