"""Undoes the compression of a body, for the proxy's own reading. What it relays stays as it came."""

from __future__ import annotations

import zlib

import brotli

from ingest import limits
from ingest.compression import zstd
from ingest.errors import Refusal

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


def decode_body(body: bytes, encoding: str) -> bytes:
    """Decompress a body by its `Content-Encoding`, as far as it goes: a cancelled stream has no end."""
    try:
        match encoding.strip().lower():
            case "" | "identity":
                return body
            case "gzip" | "deflate":
                return zlib.decompressobj(_GZIP_OR_ZLIB).decompress(body, limits.RECORD_BYTES)
            case "zstd":
                return zstd.ZstdDecompressor().decompress(body, limits.RECORD_BYTES)
            case "br":
                return bytes(brotli.Decompressor().process(body, output_buffer_limit=limits.RECORD_BYTES))
    except (zlib.error, zstd.ZstdError, brotli.error):
        raise Refusal(f"its body is not valid {encoding}") from None
    raise Refusal("its body is compressed in an unknown way")
