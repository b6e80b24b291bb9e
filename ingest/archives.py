"""Unpacks zip and tar archives into a scratch folder, so that their files read like any others."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from ingest import limits
from ingest.compression import UNREADABLE, tarfile, zipfile
from ingest.errors import Unreadable
from ingest.files import TraceFile, describe
from ingest.walking import walk

_UNSUPPORTED = "it is damaged, or packed in a way that is not supported; unpack it first"
_Member = tuple[str, Callable[[], IO[bytes] | None]]
"""Its name, and how to open it."""


@dataclass
class _Allowance:
    """What an archive and all the archives inside it have unpacked so far, held against the limits."""

    packed: int
    unpacked: int = 0
    members: int = 0

    def spend(self, size: int, members: int = 1) -> None:
        self.unpacked += size
        self.members += members
        limits.check_expansion(self.packed, self.unpacked)
        if self.members > limits.ARCHIVE_MEMBERS:
            raise Unreadable(f"it holds more than the limit of {limits.ARCHIVE_MEMBERS:,} files; unpack it first")


def is_archive(file: TraceFile) -> bool:
    try:
        return _is_zip(file) or file.head[257:263] in (b"ustar\0", b"ustar ")
    except UNREADABLE:
        return False


def unpack(archive: TraceFile, scratch: Path) -> list[TraceFile]:
    """Return an archive's files, and those of the archives inside it. Faults end up in `archive.problems`."""
    try:
        with archive.open_packed() as stream:
            allowance = _Allowance(stream.seek(0, 2))
        return _unpack(archive, scratch, allowance, 1)
    # zipfile raises the last two for a password, and for a method or a name that it cannot read.
    except (*UNREADABLE, RuntimeError, ValueError) as error:
        archive.refuse(describe(error if isinstance(error, UNREADABLE) else Unreadable(_UNSUPPORTED)))
        return []


def _unpack(archive: TraceFile, scratch: Path, allowance: _Allowance, depth: int) -> list[TraceFile]:
    if depth > limits.ARCHIVE_DEPTH:
        raise Unreadable(f"it has archives nested beyond the limit of {limits.ARCHIVE_DEPTH}; unpack it first")
    root = Path(tempfile.mkdtemp(dir=scratch)).resolve()
    for name, open_member in (_zip_members if _is_zip(archive) else _tar_members)(archive, allowance):
        parts = [
            part for part in PurePosixPath(name.replace("\\", "/")).parts if part.strip("/.") and ":" not in part[1:2]
        ]
        # macOS adds a file of attributes for every file that it packs.
        if not parts or parts[0] == "__MACOSX" or parts[-1].startswith("._") or (member := open_member()) is None:
            continue
        target = root.joinpath(*parts)
        target.parent.mkdir(parents=True, exist_ok=True)
        with member, target.open("wb") as copy:
            shutil.copyfileobj(member, copy)
    files = []
    for path in walk(root):
        name = path.relative_to(root).as_posix()
        file = TraceFile.at(path, f"{archive.name}/{name}")
        file.origin, file.root = f"{archive.origin}/{name}", root
        files += _unpack(file, scratch, allowance, depth + 1) if is_archive(file) else [file]
    return files


def _is_zip(file: TraceFile) -> bool:
    return file.head.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def _zip_members(archive: TraceFile, allowance: _Allowance) -> Iterator[_Member]:
    with archive.open_packed() as stream, zipfile.ZipFile(stream) as opened:
        members = [member for member in opened.infolist() if not member.is_dir()]
        allowance.spend(sum(member.file_size for member in members), len(members))
        for member in members:
            if member.flag_bits & 1:
                raise Unreadable("it needs a password; unpack it first")
            yield member.filename, partial(opened.open, member)


def _tar_members(archive: TraceFile, allowance: _Allowance) -> Iterator[_Member]:
    with archive.open() as stream, tarfile.open(fileobj=stream, mode="r|") as opened:
        for member in opened:
            allowance.spend(member.size)
            if member.isfile():
                yield member.name, partial(opened.extractfile, member)
