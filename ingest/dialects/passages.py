"""Cuts retrieved passages out of a prompt, so that each is a block of its own."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import pairwise

from msgspec.structs import replace

from ingest.model import Block, Kind, Role, Seam, Span, revised

_PASSAGE_TAGS = "document|doc|passage|chunk|snippet|excerpt|article|search[_-]?result|source|conversation|transcript"
_WRAPPER_TAGS = "context|documents|retrieved[_-]?(?:context|documents)|search[_-]?results|knowledge(?:[_-]?base)?"
_TAGS = [re.compile(rf"<(/?)({tags})(?:\s[^<>]{{0,500}})?>", re.IGNORECASE) for tags in (_PASSAGE_TAGS, _WRAPPER_TAGS)]
# Shorter sections are instructions that mention the tags, not passages.
_SHORTEST = 30


def split(block: Block, documents: Iterable[str] = ()) -> list[Block]:
    """Cut at tagged sections, and wherever the text of a retriever's `documents` stands."""
    if block.kind is not Kind.TEXT or block.role is Role.ASSISTANT or not _holds_plain_text(block):
        return [block]
    passages = _tagged(block.text) or _quoted(block.text, documents)
    if not passages:
        return [block]
    cuts = sorted({0, len(block.text), *(edge for span in passages for edge in span)})
    starts = {start for start, _ in passages}
    return [_piece(block, start, end, is_passage=start in starts) for start, end in pairwise(cuts)]


def _holds_plain_text(block: Block) -> bool:
    if block.native is None:
        return True
    part = block.native.part
    return bool((part.get("text") if isinstance(part, dict) else part) == block.text)


def _tagged(text: str) -> list[Span]:
    if "</" not in text:
        return []
    for pattern in _TAGS:
        opened: dict[str, re.Match[str]] = {}
        sections: list[Span] = []
        for tag in pattern.finditer(text):
            name = tag[2].lower()
            if not tag[1]:
                opened[name] = tag
            elif (start := opened.pop(name, None)) and tag.start() - start.end() >= _SHORTEST:
                sections.append((start.start(), tag.end()))
        if sections:
            return _outermost(text, sections)
    return []


def _quoted(text: str, documents: Iterable[str]) -> list[Span]:
    bodies = {body for document in documents if len(body := document.strip()) >= _SHORTEST}
    return _outermost(text, [(at, at + len(body)) for body in bodies if (at := text.find(body)) >= 0])


def _outermost(text: str, sections: list[Span]) -> list[Span]:
    """Each takes the white space after it, so that no block is made of a line break alone."""
    kept: list[Span] = []
    for start, end in sorted(sections, key=lambda span: (span[0], -span[1])):
        if not kept or start >= kept[-1][1]:
            while end < len(text) and text[end].isspace():
                end += 1
            kept.append((start, end))
    return kept


def _piece(block: Block, start: int, end: int, *, is_passage: bool) -> Block:
    text, native = block.text[start:end], block.native
    if native is not None:
        native = replace(native, part=native.part | {"text": text} if isinstance(native.part, dict) else text)
    kind = Kind.DOCUMENT if is_passage else Kind.TEXT
    return revised(block, kind=kind, text=text, native=native, seam=Seam.TEXT if start else block.seam)
