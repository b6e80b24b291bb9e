"""Damaged copies of a trace file."""

import json

from ingest.files import TraceFile
from tests.support.runs import jsonl

_ODD_VALUES = [
    *(None, True, 0, -1, 1.5, 2**31, 2**63, 10**30, -(10**15), 1e308, float("nan"), float("inf")),
    *("", " ", "0", "-7", "9" * 30, "1e999", "\ud83d", "\0", "{", "[]", "null", "0001-01-01", "9999-12-31T23:59:60Z"),
    *([], [None], [[]], [{}], ["x"], [1, 2], {}, {"": None}, {"type": "text"}, {"role": "user"}),
]
_ODD_BYTES = [b"\n", b"\r", b'"', b"\\", b"{", b"}", b"[", b"]", b",", b"\0", b"\xff", b"\xef\xbb\xbf", b"9" * 25]


def mutants(content, chance):
    """Without end. Most stay valid JSON, since broken bytes seldom get past the parser to a reader."""
    records = [record.value for record in TraceFile.of("seed", content).records()]
    text = json.dumps(records)
    while True:
        if records and chance.random() < 0.85:
            copy = json.loads(text)
            for _ in range(chance.choice((1, 1, 2, 4))):
                _change_a_value(copy, chance)
            yield jsonl(copy)
        else:
            yield _with_changed_bytes(content, chance)


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


def _change_a_value(root, chance):
    if not (places := list(_places(root))):
        return
    (holder, key), (other, other_key) = chance.choices(places, k=2)
    value, draw = holder[key], chance.random()
    if isinstance(value, str) and value[:2] in ('{"', "[{") and draw < 0.7:
        holder[key] = _with_changed_json(value, chance)
    elif draw < 0.15:
        del holder[key]
    elif draw < 0.25 and isinstance(holder, list):
        holder.insert(chance.randrange(len(holder)), _copied(value))
    elif draw < 0.4:
        holder[key] = _copied(other[other_key])
    else:
        alike = [odd for odd in _ODD_VALUES if isinstance(odd, str) == isinstance(value, str)]
        holder[key] = _copied(chance.choice(alike if draw < 0.7 else _ODD_VALUES))


def _with_changed_json(text, chance):
    try:
        inner = json.loads(text)
    except ValueError:
        return text[: len(text) // 2]
    _change_a_value(inner, chance)
    return json.dumps(inner)


def _copied(value):
    return json.loads(json.dumps(value))


def _with_changed_bytes(content, chance):
    start = chance.randrange(len(content))
    end = start + chance.choice((0, 1, 20, len(content)))
    return content[:start] + chance.choice([b"", chance.randbytes(1), chance.choice(_ODD_BYTES)]) + content[end:]
