"""Whatever is trimmed, in whichever dialect, the request stays valid and the trace stays as it was."""

import gzip
import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bloatscope.analysis.pipeline import analyse
from bloatscope.providers.endpoints import Endpoint, Provider
from bloatscope.replay import stress
from bloatscope.replay.plan import Plan, Recipe
from bloatscope.trims.context import CallContext
from ingest.dialects import DIALECTS
from ingest.dialects.assemble import assemble, rebuild
from ingest.model import Kind
from tests.support.conversations import MODELS, request_in
from tests.support.provider_rules import check_request
from tests.support.runs import run_of, shared
from tests.trims.strategies import LOST_RULE, RULES, SPELLINGS, TOOLS, conversations

ENDPOINTS = [None, *(Endpoint(provider, "gpt-4.1") for provider in Provider)]


def open_last_call(dialect, turns, forced=None, *, rule_lost=False):
    """The last call of a run. With `rule_lost`, the call before it had a rule that this one lacks."""
    request = request_in(dialect, RULES, TOOLS, turns, forced)
    earlier = [request_in(dialect, f"{RULES} {LOST_RULE}", TOOLS, turns[:1], forced)] if rule_lost else []
    run = run_of(*({"run_id": "r", "model": MODELS[dialect], "request": body} for body in (*earlier, request)))
    return CallContext(analyse(run), len(run.calls)), request


@pytest.mark.parametrize("dialect", MODELS)
@settings(max_examples=80)
@given(turns=conversations, forced=st.sampled_from([None, "track_parcel"]), data=st.data())
def test_any_recipe_gives_a_valid_request(dialect, turns, forced, data):
    context, recorded = open_last_call(dialect, turns, forced, rule_lost=data.draw(st.booleans()))
    before = msgspec.json.encode(context.run)
    positions = context.call.positions()
    editable = [at for at in positions if context.run.blocks[at].kind in (Kind.TEXT, Kind.TOOL_RESULT, Kind.DOCUMENT)]
    recipe = Recipe(
        tuple(data.draw(st.lists(st.sampled_from(SPELLINGS), max_size=3))),
        tuple(data.draw(st.sets(st.sampled_from(positions)))),
        tuple(
            data.draw(st.dictionaries(st.sampled_from(editable), st.sampled_from(["", "Edited."]), max_size=2)).items()
        ),
    )
    plan = Plan(context, recipe, data.draw(st.sampled_from(ENDPOINTS)))
    check_request(plan.dialect, plan.original.request)
    check_request(plan.dialect, plan.trimmed.request)
    assert all(warning.detail for warning in plan.warnings)
    assert msgspec.json.encode(context.run) == before
    assert rebuild(context.run, context.call) == recorded


@pytest.mark.parametrize("dialect", MODELS)
@settings(max_examples=15)
@given(turns=conversations, endpoint=st.sampled_from(ENDPOINTS))
def test_a_restored_rule_is_sent_in_a_valid_request(dialect, turns, endpoint):
    plan = Plan(open_last_call(dialect, turns, rule_lost=True)[0], Recipe(("restore-instructions",)), endpoint)
    assert LOST_RULE not in json.dumps(plan.original.request)
    assert LOST_RULE in json.dumps(plan.trimmed.request)
    check_request(plan.dialect, plan.trimmed.request)


@pytest.mark.parametrize("dialect", MODELS)
@given(turns=conversations, data=st.data())
def test_every_stressed_version_is_valid(dialect, turns, data):
    plan = Plan(open_last_call(dialect, turns)[0], varied=True)
    evidence = data.draw(st.sampled_from([None, *(part.position for part in stress.rank_evidence(plan))]))
    for side in stress.make_versions(plan, stress.Stress(evidence, "It was 12.", "And now?")).values():
        check_request(dialect, side.request)


@pytest.mark.parametrize("dialect", MODELS)
@given(turns=conversations)
def test_with_no_trim_the_request_is_the_recorded_one(dialect, turns):
    context, recorded = open_last_call(dialect, turns)
    recorded.pop("stream", None)
    plan = Plan(context)
    added = {key: plan.original.request[key] for key in ("store", "include") if key in plan.original.request}
    assert plan.original.request == plan.trimmed.request == recorded | added


@pytest.mark.parametrize("source", MODELS)
@pytest.mark.parametrize("target", MODELS)
def test_translation_keeps_what_was_said(source, target):
    turns = [("user", "Where is it?"), ("tools", "Looking.", [("get_order", {"id": "W1"}, {"status": "lost"})])]
    blocks = [
        block
        for block in open_last_call(source, turns)[0].run.blocks
        if block.text and block.kind is not Kind.REASONING
    ]
    again = DIALECTS[target].read_request(assemble(blocks, target, {})).blocks
    assert [(b.kind, b.role) for b in again] == [(b.kind, b.role) for b in blocks]
    spoken = [["".join(b.text.split()) for b in side if b.kind is not Kind.TOOL_SCHEMA] for side in (again, blocks)]
    assert spoken[0] == spoken[1]


@pytest.mark.parametrize("dialect", MODELS)
def test_real_requests_translate_and_trim_into_valid_ones(dialect):
    with gzip.open(shared(f"corpus/api-calls/{dialect}.jsonl.gz"), "rt") as lines:
        records = [record for record in map(json.loads, lines) if "tool" in json.dumps(record["request"]).lower()]
    other = ENDPOINTS[-1] if dialect == "anthropic-messages" else ENDPOINTS[2]
    for record in records[::5]:
        context = CallContext(analyse(run_of({key: record[key] for key in ("model", "request", "response")})), 1)
        plan = Plan(context, Recipe(("mask-results:keep=0", "sliding-window:messages=2", "tool-search:k=1")), other)
        check_request(plan.dialect, plan.trimmed.request)
