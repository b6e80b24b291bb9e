"""Opens gzip and Zstandard streams, within the limit on expansion."""

from __future__ import annotations

import gzip
import io
import lzma
import sys
import zlib
from collections.abc import Callable
from typing import IO, Any

from ingest import limits

if sys.version_info >= (3, 14):
    import tarfile
    import zipfile

    from compression import zstd
else:
    from backports import zstd
    from backports.zstd import tarfile, zipfile

__all__ = ["UNREADABLE", "is_compressed", "open_decompressed", "tarfile", "zipfile", "zstd"]

UNREADABLE = (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, tarfile.TarError, zipfile.BadZipFile)
_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
    b"\xfd7zXZ\x00": lzma.open,
}


def is_compressed(stream: IO[bytes]) -> bool:
    return _opener(stream) is not None


def open_decompressed(stream: IO[bytes]) -> IO[bytes]:
    opener = _opener(stream)
    return io.BufferedReader(_Bounded(opener(stream), stream), 1 << 16) if opener else stream


def _opener(stream: IO[bytes]) -> Callable[[IO[bytes]], Any] | None:
    start = stream.read(6)
    stream.seek(0)
    return next((opener for magic, opener in _OPENERS.items() if start.startswith(magic)), None)


class _Bounded(io.RawIOBase):
    def __init__(self, unpacked: io.BufferedIOBase, packed: IO[bytes]) -> None:
        self._unpacked, self._packed, self._size = unpacked, packed, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._unpacked.readinto1(buffer)
        self._size += size
        limits.check_expansion(self._packed.tell(), self._size)
        return size
