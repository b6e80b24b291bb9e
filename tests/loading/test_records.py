import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest import limits, records
from ingest.files import TraceFile

_values = st.recursive(st.none() | st.booleans() | st.floats() | st.text(), lambda inner: st.lists(inner, max_size=3))
_objects = st.lists(st.dictionaries(st.text(max_size=3), _values, min_size=1, max_size=3), min_size=1, max_size=4)
LAYOUTS = {
    "lines": lambda items: "\n\n".join(map(json.dumps, items)),
    "array": json.dumps,
    "indented array": lambda items: json.dumps(items, indent=1, ensure_ascii=False),
    "jq's output": lambda items: "\r\n".join(json.dumps(item, indent=2) for item in items),
}


def parsed(content):
    file = TraceFile.of("log", content)
    return [(record.line, record.value) for record in file.records()], [(p.line, p.cause) for p in file.problems]


@given(_objects, st.sampled_from(list(LAYOUTS)), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.integers(2, 40))
def test_any_layout_reads_the_same_wherever_the_buffer_ends(items, layout, encoding, chunk):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "_CHUNK", chunk)
        found, problems = parsed(LAYOUTS[layout](items).encode(encoding))
    assert problems == [] and json.dumps([value for _, value in found]) == json.dumps(items)


def test_items_of_an_array_know_their_lines_and_survive_a_later_error():
    found, problems = parsed(b'\n[\n {"a":\n 1},\n {"b": 2},\n {"c":\n oops}]')
    assert found == [(3, {"a": 1}), (5, {"b": 2})]
    assert problems == [(7, "not valid JSON (a value is missing or not in double quotes at column 2)")]


@pytest.mark.parametrize(
    ("content", "lines", "problem"),
    [
        (b'{"a": \n{"b": 1}\n{"c": 1}\n', [2, 3], (1, "not valid JSON")),
        (b'[INFO] started\n{"b": 1}\n', [2], (1, "not valid JSON")),
        (b'{"a": 1}\n{"b": "caf\xe9"}\n', [1], (2, "not UTF-8")),
        (b'[{"a": 1},\n{"b": "caf\xe9"}]', [1], (2, "not UTF-8")),
        (b'{"a": 1}\n{"b": "caf\xc3', [1], (2, "half-written")),
        (b'[{"a": 1},\n', [1], (2, "before its array is closed")),
        (b'{"a": 1}\n' + b"[" * 50_000 + b"\n", [1], (2, "nested more deeply")),
    ],
    ids=range(7),
)
def test_damage_is_named_and_the_rest_is_read(content, lines, problem):
    found, ((line, cause),) = parsed(content)
    assert [number for number, _ in found] == lines and line == problem[0] and problem[1] in cause


def test_an_oversized_line_is_passed_over(monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", 100)
    monkeypatch.setattr(records, "_CHUNK", 30)
    long = json.dumps({"a": "x" * 500}).encode()
    assert parsed(long + b'\n{"b": 1}\n' + long) == ([(2, {"b": 1})], [(1, limits.TOO_LARGE), (3, limits.TOO_LARGE)])
    assert parsed(b'[{"b": 1},\n' + long + b"]") == ([(1, {"b": 1})], [(2, limits.TOO_LARGE)])


def test_the_list_of_problems_is_bounded():
    assert len(parsed(b"oops\n" * 5000)[1]) == limits.LISTED_PROBLEMS + 1
