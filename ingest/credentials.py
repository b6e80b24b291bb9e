"""Finds credentials in text.

Kingfisher's rules know the shapes of several hundred providers' keys. The rules here cover what they leave out:
secrets that only their setting gives away, and keys that were cut short or whose shape has changed.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

TextRange = tuple[int, int]

_SHORTEST_TEXT = 8
_SHORTEST_BLOB = 200
_BASE64 = re.compile(r"[\w+/-]+")
_PREFIXED = (
    r"sk-(?=[\w-]{,40}[A-Z0-9])[\w-]{20,}",  # OpenAI, Anthropic, OpenRouter, DeepSeek, Langfuse
    r"[sr]k_(?:live|test)_\w{16,}",
    r"AIza[\w-]{35}",
    r"(?:ya29\.|GOCSPX-)[\w-]{20,}",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",
    r"ABSK[A-Za-z0-9+/=]{40,}",
    r"(?:gh[pousr]|github_pat|hf|gsk|r8|npm|lsv2|whsec)_(?=\w{,40}[A-Z0-9])\w{24,}",
    r"(?:xai|pplx|glpat|tvly|nvapi|pypi|xox[abeprs])-(?=[\w-]{,40}[A-Z0-9])[\w-]{20,}",
    r"eyJ[\w-]{8,4096}+\.eyJ[\w-]{8,}\.[\w-]{8,}",
)
_PREFIXED_KEY = re.compile(f"(?=[sryAGghnlwxpte])(?<![A-Za-z0-9])(?:{'|'.join(_PREFIXED)})", re.ASCII)
# Between the lines of a key there may be line numbers, quotes or a file's name, but no other JSON field.
_KEY_GAP = r"(?:(?!-----|\":).){0,100}?"
_PRIVATE_KEY = re.compile(
    rf"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:{_KEY_GAP}[A-Za-z0-9+/=]{{20,}})+"
    rf"(?:{_KEY_GAP}-----END [A-Z ]+-----)?",
    re.DOTALL,
)
_TOKEN = r"(?=[\w.+/~|:-]{0,200}\d)\w[\w.+/~|:-]{14,}[\w+/-]=*"
# These are matched against the text in lower case, which is much faster than ignoring case.
_IN_SETTING = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"://[^\s/:@\"]{0,100}:(?P<secret>(?![$<{%*])[^\s/\"\[,]{3,200})@",
        rf"bearer +(?P<secret>{_TOKEN})",
        r"authorization[\\\"'\]]* *[:=] *[\\\"']*(?:bearer|basic|token|apikey) +"
        r"(?!your|token\b)(?P<secret>[\w.+/~-]{12,}=*)",
        r"cookie[\\\"']* *: *[\\\"']*(?P<secret>[\w.-]+=[^\s\"'\\;]{12,}(?:; ?[\w.-]+=[^\s\"'\\;]*)*)",
        r"mysql\w* (?:\S+ ){0,8}?-p'?(?P<secret>(?!\$)[^\s\"'\\]{4,})",
        r"sig(?:nature)?=(?P<secret>[\w%+/-]{32,}=*)",
    )
]
_SECRET_WORD = re.compile(
    r"(?:pass(?:word|wd|phrase)?|pwd|secret|token|key(?:_base|-data)?|credentials?|auth)(?:_?\d)?"
)
_ASSIGNED_VALUE = re.compile(
    r"""
        (?: [\\"'\]]*\ *(?::\ *str\ *)?(?:=>|:=|[:=])\ * | [\\"',\s]+value[\\"']*:\ * | \ (?:is:?\ )? )
        (?P<quote>\\*["'`])(?P<quoted>(?![\s,;:)}\]+])(?:(?!(?P=quote))(?:\\.|[^\\\n"])){4,4096})(?P=quote)
      | (?P<sign> \**[ \t]*(?:=>|:=|[:=>])\**[ \t]* | \s+value:\ * | \ (?:is:?\ )? )
        (?P<bare>(?:(?![;&,](?:[\w ]{1,40}=|\s|$)|</)[^\s"'`\\]){4,4096})
    """,
    re.ASCII | re.VERBOSE,
)
_PASSWORD_NAME = re.compile(r"(?i:(?:password|passwd|passphrase|[_.-]pass|[_.-]pwd|secret(?:_?key)?)(?:_?\d)?)$|Pwd$")
_TOKEN_NAME = re.compile(
    r"(?i:token|credentials?|auth|(?:api|access|account|admin|app|auth|client|encryption|functions|license|master"
    r"|private|secret|service|shared|signing|storage|subscription|[?&])[ _.-]?key(?:_base|-data)?|[a-z]_key)(?:_?\d)?$"
)
_HARMLESS_NAME = re.compile(
    r"(?i)(?:page|next|continuation|pagination|sync|cursor|cache|idempotency|public|primary|foreign|partition|sort"
    r"|object|s3|file|row|issue|project|session(?=_key)|routing|dedupe?)[_-]?(?:token|key)$"
)
_PLACEHOLDER = re.compile(r"(?i)\$[{(]|\$[a-z_]+$|%\(|%s$|[{<\[]|([*x.])\1{2,}$|your[_ -]|(?:none|null|true|false)$")
_CODE = re.compile(r"[A-Za-z_][\w.]*[(\[]|[a-z_]+(?:\.[A-Za-z_]+\d?)+\W*$")
_VARIABLE = re.compile(r"\w*(?i:pass|pwd|secret)[a-z_]*\d?$")
_ESCAPED_SPACE = re.compile(r"(?<!\\)\\+[nrt]|\0")
_PLAIN_STRETCH = re.compile(r'\\+(?:u[0-9a-fA-F]{4}|["nrt/])|(?P<plain>(?:[^"\\]|\\++(?!["nrt/u]))+)')


def find_credentials(text: str) -> Iterator[TextRange]:
    """Yield where the credentials are. No range holds a quote or an escape, so that masked JSON is still JSON."""
    if len(text) < _SHORTEST_TEXT:
        return
    for start, end in _find_ranges(text):
        for found in _PLAIN_STRETCH.finditer(text, start, end):
            if any(map(str.isalnum, found["plain"] or "")):
                yield found.span()


def is_secret_field(name: str, value: str) -> bool:
    """Tell whether a field's name and its whole value mark that value as a secret."""
    if len(value) < 4 or _PLACEHOLDER.match(value) or _HARMLESS_NAME.search(name):
        return False
    return bool(_PASSWORD_NAME.search(name) or (_TOKEN_NAME.search(name) and _is_token(value)))


def _find_ranges(text: str) -> Iterator[TextRange]:
    # Each character stays in its place, and a key after an escaped line break starts a word.
    text = _ESCAPED_SPACE.sub(lambda found: "\n".rjust(len(found[0])), text).encode("ascii", "replace").decode()
    lower = text.lower()
    yield from (found for found in _find_by_shape(text) if not _is_inside_blob(text, found[0]))
    yield from (found.span() for found in _PRIVATE_KEY.finditer(text))
    yield from (found.span("secret") for pattern in _IN_SETTING for found in pattern.finditer(lower))
    yield from _find_assigned(text, lower)


def _find_by_shape(text: str) -> Iterator[TextRange]:
    for finding in _load_scanner().scan(text):
        start, end = finding.location["start_offset"], finding.location["end_offset"]
        # A match across quotes would take JSON's own structure with it.
        if finding.visible and '"' not in text[start + 2 : end - 2]:
            yield start, end
    yield from (found.span() for found in _PREFIXED_KEY.finditer(text))


def _is_inside_blob(text: str, start: int) -> bool:
    """Tell whether a match starts inside long base64, such as an image or a signed thought, and so is chance."""
    before = _BASE64.match(text[max(start - _SHORTEST_BLOB, 0) : start][::-1])
    rest = _BASE64.match(text, start, start + _SHORTEST_BLOB)
    return bool(before and rest and len(before[0] + rest[0]) >= _SHORTEST_BLOB)


def _find_assigned(text: str, lower: str) -> Iterator[TextRange]:
    done = 0
    for word in _SECRET_WORD.finditer(lower):
        name = text[max(word.start() - 24, 0) : word.end()]
        if word.start() < done or not (_PASSWORD_NAME.search(name) or _TOKEN_NAME.search(name)):
            continue
        if found := _ASSIGNED_VALUE.match(lower, word.end()):
            start, end = found.span("quoted" if found["quoted"] else "bare")
            value = text[start:end] if found["quoted"] else text[start:end].rstrip(".,;:)]}")
            if is_secret_field(name, value) and (found["quoted"] or _is_literal(name, found["sign"], value)):
                yield start, (done := start + len(value))


def _is_token(value: str) -> bool:
    """Tell a generated key from a long name or a path: its letters and digits alternate, or its case does."""
    if not re.fullmatch(r"[\w.+/~|:!#$%@*=-]{12,}", value) or "://" in value or value.startswith(("/", "./", "~/")):
        return False
    turns = len(re.findall(r"\d[A-Za-z]|[A-Za-z]\d|[a-z][A-Z]{2}", value))
    return turns >= 3 or bool(len(value) >= 16 and re.search(r"\d", value) and not re.search(r"[._/]", value))


def _is_literal(name: str, sign: str, value: str) -> bool:
    """Tell a value without quotes from a variable or the next word of a sentence."""
    if sign == "=" and name[-4:].isupper():
        return not _CODE.match(value)
    if _CODE.match(value) or _VARIABLE.match(value):
        return False
    if sign.strip(" is:") or sign.startswith(":"):
        return bool(re.search(r"[\d!@#$%^&]", value))
    return len(value) >= 7 and bool(re.search(r"\d", value) and re.search(r"[A-Za-z]", value))


@cache
def _load_scanner() -> Scanner:
    """Compile the rules, which Kingfisher keeps in the user's cache folder. Scanning never uses the network."""
    from kingfisher_sdk import Scanner

    return Scanner(base64=False)
