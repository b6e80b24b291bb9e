"""Finds data that is written out as text but that no model can read: base64, hex, bytes and embeddings."""

from __future__ import annotations

import re
from base64 import b64decode

from msgspec import Struct

SHORTEST = 1000
"""In characters. Keys, hashes and signatures are shorter, and an agent may have to pass those on."""

_SYMBOL = r"(?:[A-Za-z0-9+/_-]|\\/)"
_BREAK = r"(?:\r?\n|(?:\\{1,2}r)?\\{1,2}n)"
_COMMA = rf",(?:\s|{_BREAK})*+"
_ENCODED = re.compile(
    r"(?:data:(?P<type>[\w.+/-]{3,80})(?:;[\w=-]{1,40}){0,3};base64,|(?<![A-Za-z0-9+/_-])|(?<=\\n))"
    rf"(?P<base64>{_SYMBOL}{{200,}}+|(?:(?:{_SYMBOL}{{76}}|{_SYMBOL}{{64}}|{_SYMBOL}{{60}}){_BREAK}){{4,}}+"
    rf"(?:{_SYMBOL}++(?==))?)={{0,2}}"
    r"|(?P<hex>\b(?:[0-9a-fA-F]{2}[ :\n]){100,}+)"
    r"|(?P<bytes>(?:\\{1,2}x[0-9a-f]{2}(?:[^\\\n]|\\{1,2}[nrt']|\\\\(?!x)){0,24}+){100,}+)"
    rf"|(?<![\d.-])(?P<vector>(?:-?(?:0\.\d{{4,}}+|\d\.\d++e-\d++){_COMMA}){{64,}}+-?[\d.e-]*+)"
    rf"|(?<![\d.-])(?P<octets>(?:(?:25[0-5]|2[0-4]\d|1?\d?\d){_COMMA}){{100,}}+\d*+)"
)
# Every span is long enough to cover one of the places probed, so prose is passed over without being searched.
_PROBE = re.compile(r"[\w+/\\\r\n-]{150}|[\s\d,.:a-fA-Fn\\-]{150}|[^\\]{0,12}+\\[^\n]{0,20}?\\x[0-9a-f]{2}", re.ASCII)
_HEX = re.compile(r"(?:0x)?[0-9a-fA-F]+")
_SIGNATURES = {
    b"\x89PNG": "PNG image",
    b"\xff\xd8\xff": "JPEG image",
    b"GIF8": "GIF image",
    b"%PDF": "PDF file",
    b"PK\x03\x04": "ZIP file",
    b"\x1f\x8b": "gzip file",
    b"RIFF": "media file",
    b"ID3": "MP3 file",
}
_LABELS = {"hex": "hex data", "bytes": "escaped bytes", "vector": "embedding numbers"}


class EncodedSpan(Struct, frozen=True):
    start: int
    end: int
    label: str
    """Such as `base64 PNG image`."""


def find_encoded(text: str) -> list[EncodedSpan]:
    """Locate each stretch of encoded data, in order."""
    if len(text) < SHORTEST or not any(_PROBE.match(text, at) for at in range(0, len(text), SHORTEST // 2)):
        return []
    long = (found for found in _ENCODED.finditer(text) if found.end() - found.start() >= SHORTEST)
    return [EncodedSpan(*found.span(), label) for found in long if (label := _identify(found))]


def _identify(found: re.Match[str]) -> str | None:
    """Name the data, or return None for what only looks like it, such as a gene or a column of readings."""
    if found["octets"]:
        name = _name_file(bytes(map(int, re.findall(r"\d+", found["octets"][:200])[:8])))
        return name and f"{name} as a list of bytes"
    if not found["base64"]:
        return _LABELS[found.lastgroup or ""]
    lines = re.split(_BREAK, found["base64"][:4000].replace("\\/", "/"))
    data = "".join(lines)
    if _HEX.fullmatch(data):
        # Lines of 64 hex digits are a list of hashes.
        return _LABELS["hex"] if len(lines[0]) != 64 and re.search(r"\d", data) and not data.isdigit() else None
    name = found["type"] or _name_file(b64decode(data[:16], altchars=b"-_"))
    mixed = all(re.search(symbols, data) for symbols in ("[a-z]", r"\d")) and 5 * sum(map(str.isupper, data)) > len(
        data
    )
    return f"base64 {name or 'data'}" if name or mixed else None


def _name_file(opening: bytes) -> str | None:
    return next((name for signature, name in _SIGNATURES.items() if opening.startswith(signature)), None)
