"""Cuts retrieved passages out of a prompt, so that each is a block of its own."""

from __future__ import annotations

import json
import re
from bisect import bisect_left
from collections.abc import Iterable
from itertools import pairwise

from msgspec.structs import replace

from ingest.jsonio import dumps
from ingest.model import Block, Kind, Role, Seam, Span, revise

_PASSAGE_TAGS = "document|doc|passage|chunk|snippet|excerpt|article|search[_-]?result|source|conversation|transcript"
_WRAPPER_TAGS = "context|documents|retrieved[_-]?(?:context|documents)|search[_-]?results|knowledge(?:[_-]?base)?"
_PASSAGE_TAG, _WRAPPER_TAG = (
    re.compile(rf"<(/?)((?:{tags})(?:[_-]?\d{{1,4}})?)(?:\s[^<>]{{0,500}})?>", re.IGNORECASE)
    for tags in (_PASSAGE_TAGS, _WRAPPER_TAGS)
)
_HEADING = re.compile(r"^(?:(?:retrieved )?context:|context information is below\.\s{1,9}-{3,99})\s*", re.I | re.M)
_QUESTION = re.compile(r"^(?:-{3,99}\s{1,9}given the context|(?:question|query|answer):)", re.I | re.M)
_LONGEST_TAG = 600
# Shorter sections are instructions that mention the tags, not passages.
_SHORTEST = 30
_SHORTEST_UNTAGGED = 200


def split(block: Block, documents: Iterable[str] = ()) -> list[Block]:
    """Cut a prompt at tagged sections, at a stock prompt's context, and around a retriever's `documents`."""
    if block.kind is not Kind.TEXT or block.role is Role.ASSISTANT or not _holds_plain_text(block):
        return [block]
    passages = _find_tagged(block.text, _PASSAGE_TAG) + _find_quoted(block.text, documents)
    passages += _drop_wrappers(_find_tagged(block.text, _WRAPPER_TAG), passages)
    passages = _keep_outermost(block.text, passages or _find_templated(block.text))
    if not passages:
        return [block]
    cuts = sorted({0, len(block.text), *(edge for span in passages for edge in span)})
    starts = {start for start, _ in passages}
    return [_cut_piece(block, start, end, is_passage=start in starts) for start, end in pairwise(cuts)]


def _holds_plain_text(block: Block) -> bool:
    if block.native is None:
        return True
    part = block.native.part
    return bool((part.get("text") if isinstance(part, dict) else part) == block.text)


def is_passage_list(result: Block) -> bool:
    """Tell whether a tool result consists of documents, by its parts or by its tags."""
    match result.native and result.native.part:
        case {"content": [{"type": "document" | "search_result"}, *_]}:
            return True
    opening = result.text[:_LONGEST_TAG].lstrip()
    return opening.startswith("<") and any(pattern.match(opening) for pattern in (_PASSAGE_TAG, _WRAPPER_TAG))


def _find_tagged(text: str, pattern: re.Pattern[str]) -> list[Span]:
    opened: dict[str, re.Match[str]] = {}
    sections: list[Span] = []
    for tag in pattern.finditer(text) if "</" in text else ():
        name = tag[2].lower()
        if not tag[1]:
            opened[name] = tag
        elif (start := opened.pop(name, None)) and tag.start() - start.end() >= _SHORTEST:
            sections.append((start.start(), tag.end()))
    return sections


def _find_templated(text: str) -> list[Span]:
    """Find the documents that a framework's stock prompt puts between a heading and the question."""
    heading = _HEADING.search(text) if "ontext" in text or "CONTEXT" in text else None
    question = _QUESTION.search(text, heading.end()) if heading else None
    if heading and question and question.start() - heading.end() >= _SHORTEST_UNTAGGED:
        return [(heading.end(), question.start())]
    return []


def _find_quoted(text: str, documents: Iterable[str]) -> list[Span]:
    """Find documents in a prompt, also where a template printed them with escapes."""
    bodies = {body for document in documents if len(body := document.strip()) >= _SHORTEST}
    if "\\" in text:
        bodies |= {spelled[1:-1] for body in bodies for spelled in (repr(body), dumps(body), json.dumps(body))}
    found = []
    for body in bodies:
        end = 0
        while (start := text.find(body, end)) >= 0:
            end = start + len(body)
            found.append((start, end))
    return found


def _drop_wrappers(sections: list[Span], passages: list[Span]) -> list[Span]:
    """Leave out the sections that hold passages, since they are only wrapping."""
    starts = sorted(start for start, _ in passages)
    return [(start, end) for start, end in sections if bisect_left(starts, start) == bisect_left(starts, end)]


def _keep_outermost(text: str, sections: list[Span]) -> list[Span]:
    """Keep the outermost ranges. Each takes the white space after it, so that no block is only a line break."""
    kept: list[Span] = []
    for start, end in sorted(sections, key=lambda span: (span[0], -span[1])):
        if not kept or start >= kept[-1][1]:
            while end < len(text) and text[end].isspace():
                end += 1
            kept.append((start, end))
    return kept


def _cut_piece(block: Block, start: int, end: int, *, is_passage: bool) -> Block:
    text, native = block.text[start:end], block.native
    if native is not None:
        native = replace(native, part=native.part | {"text": text} if isinstance(native.part, dict) else text)
    kind = Kind.DOCUMENT if is_passage else Kind.TEXT
    return revise(block, kind=kind, text=text, native=native, seam=Seam.TEXT if start else block.seam)
