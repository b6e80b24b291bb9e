"""Short ways to write messages, and to turn them into runs."""

import json
from pathlib import Path

import pytest

from bloatscope.analysis.pipeline import analyse
from ingest.files import TraceFile
from ingest.reading import read_runs

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests" / "fixtures"


def shared(relative):
    """A path in the real-data folder beside the checkout; skips the test where that is absent."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"needs third-party data that is not part of the project: ../shared/{relative}")
    return path


def system(text):
    return {"role": "system", "content": text}


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def tool_call(name, arguments, call_id="c1"):
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": call_id, "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def tool_result(result, call_id="c1"):
    text = result if isinstance(result, str) else json.dumps(result)
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def tool_turn(name, arguments, result, call_id="c1"):
    return [tool_call(name, arguments, call_id), tool_result(result, call_id)]


def tool(name, description="Does one thing.", **properties):
    parameters = {"type": "object", "properties": {key: {"type": kind} for key, kind in properties.items()}}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def read(content, name="log.jsonl", options=None):
    """The runs and the problems of a path, of bytes, or of a list of records."""
    if isinstance(content, Path):
        file = TraceFile.at(content)
    else:
        file = TraceFile.of(name, content if isinstance(content, bytes) else jsonl(content))
    return list(read_runs(file, options)), file.problems


def run_of(*records):
    (run,), problems = read(list(records))
    assert not problems
    return run


def analysed(messages, **transcript):
    return analyse(run_of({"model": "gpt-4.1", "messages": messages, **transcript}))
