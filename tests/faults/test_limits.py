"""The limits of docs/limits.md at their real values, in a process with little memory and CPU time."""

import gzip
import io
import json
import sys
import tarfile
import urllib.error
import urllib.request

import pytest

from ingest import limits
from ingest.compression import zipfile, zstd
from tests.support.app import free_port, served
from tests.support.logs import column, otlp_batch, otlp_span, transcript
from tests.support.runs import jsonl

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on a process's memory")
MEMORY, HUGE = 1500 * limits.MB, 4000 * limits.MB
_FILLER = b"a" * 16 * limits.MB


def endless(compress):
    return compress(b'{"messages": "') + compress(_FILLER) * (HUGE // len(_FILLER))


def long_line(path):
    with path.open("wb") as file:
        file.write(jsonl([transcript("before")] * 3) + b'{"messages": "')
        file.seek(limits.RECORD_BYTES + limits.MB)
        file.write(b'"}\n' + jsonl([transcript("after")]))


def deep(levels):
    nested = b"[" * levels + b"]" * levels
    return jsonl([transcript("shallow")]) + b'{"messages": [{"role": "user", "content": "x", "a": %s}]}\n' % nested


def zipped(content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("member", content)
    return packed.getvalue()


def huge_tar():
    member = tarfile.TarInfo("log.jsonl")
    member.size = HUGE
    return gzip.compress(member.tobuf()) + endless(gzip.compress)


EXPANDS = f"{limits.EXPANSION_RATIO} times its size"
FILES = {
    "line.jsonl": (long_line, f"line 4: {limits.TOO_LARGE}"),
    "deep.jsonl": (lambda path: path.write_bytes(deep(limits.NESTING + 1)), limits.TOO_DEEP),
    "deeper.jsonl": (lambda path: path.write_bytes(deep(2_000_000)), f"line 2: {limits.TOO_DEEP}"),
    "bomb.gz": (lambda path: path.write_bytes(endless(gzip.compress)), EXPANDS),
    "bomb.zst": (lambda path: path.write_bytes(endless(zstd.compress)), EXPANDS),
    "bomb.tar.gz": (lambda path: path.write_bytes(huge_tar()), EXPANDS),
    "nested.zip": (lambda path: path.write_bytes(zipped(zipped(zipped(zipped(b"{}"))))), "nested beyond the limit"),
}


def test_each_file_past_a_limit_is_refused_and_the_rest_loads(store, tmp_path):
    from tests.support.faults import run_capped

    for name, (make, _) in FILES.items():
        make(tmp_path / name)
    done = run_capped("load", *(tmp_path / name for name in FILES), memory_bytes=MEMORY, cpu_seconds=60)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    for name, (_, cause) in FILES.items():
        assert any(name in line and cause in line for line in done.stderr.splitlines()), done.stderr
    assert column(store, "SELECT DISTINCT name FROM runs ORDER BY name") == ["after", "before", "shallow"]


def test_an_otlp_body_past_the_limit_is_refused_and_the_server_goes_on(store):
    from tests.support.faults import capped

    def status(body):
        headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            return opener.open(urllib.request.Request(f"{url}/v1/traces", body, headers)).status
        except urllib.error.HTTPError as error:
            return error.code

    url = f"http://127.0.0.1:{(port := free_port())}"
    with served([*capped(MEMORY, 120), "serve", "--port", str(port)], f"{url}/_stcore/health"):
        assert status(endless(gzip.compress)) == 413
        assert status(gzip.compress(json.dumps(otlp_batch([otlp_span(1, 1, 0)])).encode())) == 200
