"""A field of a Langfuse export whose JSON is broken."""

import csv
import io
import json

import pytest

from tests.support.runs import assistant, jsonl, read, user

SENT, REPLY = json.dumps([user("Where is it?")]), json.dumps(assistant("Here."))


def observation(number, **cells):
    ids = {"id": f"o{number}", "traceId": f"t{number}", "parentObservationId": "", "startTime": "2026-03-01T10:00:00Z"}
    return ids | {"type": "GENERATION", "input": SENT, "output": REPLY, "usageDetails": '{"input": 12}'} | cells


def export(**cells):
    text = io.StringIO()
    writer = csv.DictWriter(text, observation(0))
    writer.writeheader()
    writer.writerows([observation(0), observation(1, **cells)])
    return text.getvalue().encode()


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("input", SENT[:-8], "a text without its closing quote"),
        ("input", SENT.replace("is it", 'is "it"'), "a comma or a closing bracket is missing"),
        ("input", SENT[1:], "more text follows"),
        ("input", json.dumps(SENT)[:-9], "a text without its closing quote"),
        ("input", json.dumps(SENT[:-1]), "a comma or a closing bracket is missing"),
        ("output", REPLY[:-1], "a comma or a closing bracket is missing"),
        ("usageDetails", '{"input": }', "a value is missing"),
    ],
)
def test_a_broken_cell_is_refused_with_its_line_and_cause(column, cell, cause):
    runs, (problem,) = read(export(**{column: cell}))
    assert (len(runs), problem.line, problem.refused) == (1, 3, True)
    assert f"`{column}` is not valid JSON ({cause}" in problem.cause


@pytest.mark.parametrize(
    "cells",
    [
        {"input": '{"order": 7} What is wrong with this?'},
        {"input": "[INST] Hello [/INST]"},
        {"output": '{"answer": "cut by the limit on outp'},
    ],
)
def test_text_that_only_looks_like_json_is_read_as_text(cells):
    runs, problems = read(export(**cells))
    assert (len(runs), problems) == (2, [])


def test_input_that_langfuse_itself_holds_cut_short_keeps_its_call_and_is_named():
    (run,), (problem,) = read(jsonl([observation(1, input=SENT[:-8])]))
    assert (run.calls[0].usage.input, problem.line, problem.refused) == (12, 1, False)
