import gzip
import io
import lzma

import pytest

from bloatscope.loading.loader import load
from ingest import limits
from ingest.archives import unpack
from ingest.compression import tarfile, zipfile, zstd
from ingest.files import TraceFile
from tests.support.logs import column, transcript
from tests.support.runs import jsonl, read

LOG = jsonl([transcript("a")])


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def tarred(members):
    """A member given as a string is a link to that path."""
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            if isinstance(data, str):
                entry.type, entry.linkname, data = tarfile.SYMTYPE, data, b""
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return content.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(LOG),
        zstd.compress(LOG),
        lzma.compress(LOG),
        zipped({"logs\\a.jsonl": LOG, "__MACOSX/logs/._a.jsonl": b"\0"}),
        zipped({"a.jsonl": LOG}, zipfile.ZIP_ZSTANDARD),
        tarred({"./a.jsonl.gz": gzip.compress(LOG)}),
        gzip.compress(tarred({"inner.zip": zipped({"a.jsonl": LOG})})),
    ],
    ids=["gzip", "zstd", "xz", "zip", "zstd zip", "tar", "zip in tar.gz"],
)
def test_any_packing_is_known_by_content(content):
    (run,), problems = read(content, "download")
    assert problems == [] and run.id == read(LOG)[0][0].id


def test_members_are_named_in_origins_and_problems(store):
    members = {"logs/a.jsonl": LOG + b"oops\n", "README": b"hello"}
    report = load(store, [TraceFile.of("runs.zip", zipped(members))])
    assert column(store, "SELECT origin FROM runs") == ["runs.zip/logs/a.jsonl"]
    assert [(problem.file, problem.line, problem.refused) for problem in report.problems] == [
        ("runs.zip/README", None, False),
        ("runs.zip/logs/a.jsonl", 2, True),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped({"README": b"hello"}), "holds no trace"),
        (zipped({"a.jsonl": LOG})[:-30], "cannot be read"),
        (tarred({"a.jsonl": LOG})[:600], "cannot be read"),
        (zipped({"1": zipped({"2": zipped({"3": zipped({"a.jsonl": LOG})})})}), "nested beyond the limit"),
    ],
    ids=["no trace", "cut zip", "cut tar", "nested"],
)
def test_an_archive_that_gives_nothing_is_refused(store, content, cause):
    (refusal,) = [problem for problem in load(store, [TraceFile.of("runs", content)]).problems if problem.refused]
    assert cause in refusal.cause


def test_a_cut_gzip_gives_the_records_before_the_cut():
    content = gzip.compress(jsonl([transcript(str(number)) for number in range(200)]))
    runs, problems = read(content[: len(content) // 2])
    assert 50 < len(runs) < 150 and [problem.refused for problem in problems] == [True]


def test_nothing_outside_an_archive_is_written_or_read(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    (private := tmp_path / "private.jsonl").write_bytes(LOG)
    members = {"../../up.jsonl": LOG, f"{tmp_path}/absolute.jsonl": LOG, "link.jsonl": str(private)}
    files = unpack(TraceFile.of("runs.tar", tarred(members)), scratch)
    assert sorted(file.path.name for file in files) == ["absolute.jsonl", "up.jsonl"]
    assert sorted(tmp_path.iterdir()) == [private, scratch]
    top = next(file for file in files if file.name == "runs.tar/up.jsonl")
    assert top.beside("../../private.jsonl") is top.beside(str(private)) is None
    assert [file.path.name for file in top.companions("**/abs*")] == ["absolute.jsonl"]


def test_the_number_of_members_is_limited(monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_MEMBERS", 2)
    runs, (problem,) = read(tarred(dict.fromkeys("abc", LOG)))
    assert runs == [] and "limit of 2 files" in problem.cause
