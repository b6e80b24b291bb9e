"""Masks API keys, and whatever else the user names, in every string of a run."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from msgspec.structs import replace

from ingest.errors import Refusal
from ingest.jsonio import Json, digest
from ingest.model import Block, Call, Run, revised

# A key starts a word, or follows an escaped line break inside JSON text.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_PREFIXED = (
    r"sk-(?=[\w-]*[A-Z0-9])[\w-]{20,}",  # OpenAI, Anthropic, OpenRouter, DeepSeek, Langfuse
    r"[sr]k_(?:live|test)_\w{16,}",
    r"AIza[\w-]{35}",
    r"ya29\.[\w-]{20,}",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",
    r"ABSK[A-Za-z0-9+/=]{40,}",
    r"(?:gh[pousr]|github_pat|hf|gsk|r8|npm|lsv2|whsec)_(?=\w*[A-Z0-9])\w{24,}",
    r"(?:xai|pplx|glpat|tvly|nvapi|pypi|xox[abeprs])-(?=[\w-]*[A-Z0-9])[\w-]{20,}",
    r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}",
)
_SECRET_NAME = r"(?i:api[_-]?key|secret(?:[_-]?(?:access[_-]?)?key)?|(?:access|auth|api|refresh)[_-]?token|password)"
_SECRET_VALUE = r"(?=[\w./+~-]*\d)[\w./+~-]{16,}=*"
_KEYS = (
    re.compile(f"(?=[sryAghnlwxpte]){_START}(?:{'|'.join(_PREFIXED)})", re.ASCII),
    re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[A-Za-z0-9+/=\s]|\\+[nr])+(?:-----END [A-Z ]*KEY-----)?"),
    re.compile(rf"(?:Bearer |Basic |{_SECRET_NAME}[\\\"']* ?[:=] ?[\\\"']*)(?P<secret>{_SECRET_VALUE})", re.ASCII),
    re.compile(r"://[^\s/:@\"]{1,100}:(?P<secret>[^\s/@\"\[]{3,200})@"),
)
_SECRET_FIELD = re.compile(f"{_SECRET_NAME}$")
_WHOLE_SECRET = re.compile(_SECRET_VALUE, re.ASCII)
_LONGEST_REMEMBERED = 20_000


class Redactor:
    """Equal secrets get equal masks, so a changed value is still seen to change."""

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self._patterns = (*_KEYS, *map(compiled, patterns))
        self._remembered = lru_cache(maxsize=8192)(self._masked)

    def run(self, run: Run) -> Run:
        return replace(
            run,
            blocks=tuple(map(self._block, run.blocks)),
            calls=tuple(map(self._call, run.calls)),
            tags=self.json(run.tags),
            **self._texts(run, "name", "title"),
        )

    def text(self, text: str) -> str:
        return self._remembered(text) if len(text) <= _LONGEST_REMEMBERED else self._masked(text)

    def _masked(self, text: str) -> str:
        spans = sorted(
            found.span("secret" if "secret" in pattern.groupindex else 0)
            for pattern in self._patterns
            for found in pattern.finditer(text)
        )
        pieces, done = [], 0
        for start, end in spans:
            if end > max(start, done):
                pieces += [text[done:start], _mask(text[start:end])] if start >= done else []
                done = end
        return "".join([*pieces, text[done:]])

    def _call(self, call: Call) -> Call:
        variants = tuple((position, self._block(block)) for position, block in call.variants)
        texts = self._texts(call, "error", "thread", "gap")
        return replace(call, params=self.json(call.params), variants=variants, **texts)

    def _block(self, block: Block) -> Block:
        native = block.native
        if native:
            native = replace(native, part=self.json(native.part), frame=self.json(native.frame))
        changes = {"native": native, **self._texts(block, "text", "name", "call_id")}
        return block if replace(block, **changes) == block else revised(block, **changes)

    def _texts(self, holder: object, *fields: str) -> dict[str, str]:
        return {field: self.text(text) for field in fields if (text := getattr(holder, field, None))}

    def json(self, value: Json, field: str = "") -> Json:
        if isinstance(value, str):
            return _mask(value) if _SECRET_FIELD.search(field) and _WHOLE_SECRET.fullmatch(value) else self.text(value)
        if isinstance(value, dict):
            return {self.text(key): self.json(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self.json(item) for item in value]
        # A card or phone number may be written as a number.
        if type(value) is int and (masked := self.text(str(value))) != str(value):
            return masked
        return value


def mask_credentials(text: str) -> str:
    """Mask the keys, tokens and passwords in text that is about to be passed on."""
    return Redactor().text(text)


def compiled(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise Refusal(f"The pattern {pattern!r} is not a regular expression: {error}") from None


def _mask(secret: str) -> str:
    """Short on purpose: it tells values apart, and fits far too many to give one away."""
    return f"[redacted-{digest(secret)[:3]}]"
