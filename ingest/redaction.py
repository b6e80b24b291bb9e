"""Masks credentials, and whatever else the user names, in every string of a run."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from msgspec.structs import replace

from ingest.credentials import TextRange, find_credentials, is_secret_field
from ingest.errors import Refusal
from ingest.jsonio import Json, digest
from ingest.model import Block, Call, Run, revise

MASK = re.compile(r"\[redacted-[0-9a-f]{3}\]")
_LONGEST_REMEMBERED = 20_000
_MOST_PASSES = 8
_SHORTEST_FRAGMENT = 8


class Redactor:
    """Gives equal secrets equal masks, so that a changed value is still seen to change. Masks are never masked."""

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self._patterns = tuple(map(_compile, patterns))
        self._remembered = lru_cache(maxsize=8192)(self._mask_text)

    def run(self, run: Run) -> Run:
        return replace(
            run,
            blocks=tuple(map(self._mask_block, run.blocks)),
            calls=tuple(map(self._mask_call, run.calls)),
            tags=self.json(run.tags),
            failed_checks=tuple(map(self.text, run.failed_checks)),
            **self._mask_fields(run, "name", "title"),
        )

    def text(self, text: str) -> str:
        return self._remembered(text) if len(text) <= _LONGEST_REMEMBERED else self._mask_text(text)

    def json(self, value: Json, field: str = "") -> Json:
        if isinstance(value, str):
            return _mask_ranges(value, [(0, len(value))]) if is_secret_field(field, value) else self.text(value)
        if isinstance(value, dict):
            return {self.text(key): self.json(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self.json(item) for item in value]
        # A card or phone number may be written as a number.
        if self._patterns and type(value) is int and (masked := self.text(str(value))) != str(value):
            return masked
        return value

    def _mask_text(self, text: str) -> str:
        # A mask can uncover another match, such as one that must start a word.
        for _ in range(_MOST_PASSES):
            before, text = text, _mask_ranges(text, self._find(text))
            if text == before:
                break
        return text

    def _find(self, text: str) -> Iterator[TextRange]:
        yield from find_credentials(text)
        for pattern in self._patterns:
            yield from (
                found.span("secret" if "secret" in pattern.groupindex else 0) for found in pattern.finditer(text)
            )

    def _mask_call(self, call: Call) -> Call:
        variants = tuple((position, self._mask_block(block)) for position, block in call.variants)
        texts = self._mask_fields(call, "error", "thread", "gap")
        return replace(call, params=self.json(call.params), variants=variants, **texts)

    def _mask_block(self, block: Block) -> Block:
        native = block.native
        if native:
            native = replace(native, part=self.json(native.part), frame=self.json(native.frame))
        changes = {"native": native, **self._mask_fields(block, "text", "name", "call_id")}
        return block if replace(block, **changes) == block else revise(block, **changes)

    def _mask_fields(self, holder: object, *fields: str) -> dict[str, str]:
        return {field: self.text(text) for field in fields if (text := getattr(holder, field, None))}


class QuoteRedactor(Redactor):
    """Masks text that quotes a run, where a secret may be cut short or stand without the name that gave it away."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        texts = {run.name, run.title or "", *(block.text for block in run.blocks)}
        secrets = {text[start:end] for text in texts for start, end in find_credentials(text)}
        # A password that is a plain word would take that word out of every sentence.
        self._secrets = {secret for secret in secrets if len(secret) >= 6 and not re.fullmatch("[a-z]{,15}", secret)}
        self._fragments = {fragment for secret in self._secrets for _, fragment in _slide_over(secret)}

    def _find(self, text: str) -> Iterator[TextRange]:
        yield from super()._find(text)
        for secret in self._secrets:
            if secret in text:
                yield from (found.span() for found in re.finditer(re.escape(secret), text))
        known = ((at, at + len(fragment)) for at, fragment in _slide_over(text) if fragment in self._fragments)
        for start, end in _merge(known):
            if not text[start:end].isalpha() or end - start >= 2 * _SHORTEST_FRAGMENT:
                yield start, end


def mask_credentials(text: str) -> str:
    """Mask the keys, tokens and passwords in text that is about to be passed on."""
    return Redactor().text(text)


def _compile(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        place = "" if error.pos is None else f"; look at character {error.pos + 1}"
        raise Refusal(f"The pattern '{pattern}' is not a regular expression{place}.") from None


def _slide_over(text: str) -> Iterator[tuple[int, str]]:
    return ((at, text[at : at + _SHORTEST_FRAGMENT].lower()) for at in range(len(text) - _SHORTEST_FRAGMENT + 1))


def _merge(ranges: Iterable[TextRange]) -> list[TextRange]:
    merged: list[TextRange] = []
    for start, end in sorted(ranges):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        elif start < end:
            merged.append((start, end))
    return merged


def _mask_ranges(text: str, ranges: Iterable[TextRange]) -> str:
    """Replace the ranges with masks, and leave as they are the masks that the text already has."""
    if not (ranges := list(ranges)):
        return text
    parts, done = [], 0
    for start, end in _merge([*ranges, *(found.span() for found in MASK.finditer(text))]):
        masks = [*MASK.findall(text, start, end), ""]
        secrets = MASK.split(text[start:end])
        parts += [text[done:start], *(mask(secret) + kept for secret, kept in zip(secrets, masks, strict=True))]
        done = end
    return "".join([*parts, text[done:]])


def mask(secret: str) -> str:
    """Return what stands in for a secret: a digest that tells values apart, but is too short to give one away."""
    return secret and f"[redacted-{digest(secret)[:3]}]"
