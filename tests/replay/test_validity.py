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
from bloatscope.trims import TRIMS
from bloatscope.trims.context import CallContext
from ingest.dialects import DIALECTS
from ingest.dialects.assemble import assemble, rebuild
from ingest.model import Kind
from tests.support.conversations import MODELS, request_in
from tests.support.provider_rules import check_request
from tests.support.runs import run_of, shared

TOOLS = ["get_order", "cancel_order", "search_docs", "track_parcel"]
POLICY = "Returns are free within thirty days of delivery, for every item that is unused and in its box. " * 4
SPELLINGS = [
    # That one needs a window, which not every model's entry has.
    *(name for name in TRIMS if name != "tool-budget"),
    *("drop-superseded:mode=mark", "project-fields:fields=status", "manifest:k=0", "top-passages:k=1"),
    *("tool-search:k=1", "isolate:steps=1", "working-state:keep=2", "summarize:keep=1", "summarize:keep=3"),
    *("sliding-window:messages=1", "sliding-window:messages=4", "mask-results:keep=0", "mask-results:keep=1,step=2"),
    "tool-budget:window=9",
]
ENDPOINTS = [None, *(Endpoint(provider, "gpt-4.1") for provider in Provider)]

said = st.sampled_from(["Yes.", "Ship it to 14 Alder Road, Leeds.", "No, ship it to 7 Priory Gardens, York instead."])
asked = said | st.just(f"Read <doc>{POLICY}</doc> and <doc>{POLICY.upper()}</doc> then answer.")
results = st.builds(
    lambda status, note: {"order_id": "W1001", "status": status, "note": note},
    st.sampled_from(["pending", "shipped", "cancelled"]),
    st.sampled_from(["", POLICY]),
) | st.just({"error": "not found"})
calls = st.lists(st.tuples(st.sampled_from(TOOLS[:3]), st.just({"id": "W1001"}), results), min_size=1, max_size=3)
tool_step = st.tuples(st.just("tools"), st.sampled_from(["", "One moment."]), calls).map(lambda turn: [turn])
talk_step = st.tuples(said, asked).map(lambda texts: [("assistant", texts[0]), ("user", texts[1])])
conversations = st.builds(
    lambda first, steps: [("user", first), *(turn for step in steps for turn in step)],
    asked,
    st.lists(tool_step | talk_step, max_size=7),
)


def scene_of(dialect, turns, forced=None):
    request = request_in(dialect, "You must confirm before cancelling.", TOOLS, turns, forced)
    return CallContext(analyse(run_of({"model": MODELS[dialect], "request": request})), 1), request


@pytest.mark.parametrize("dialect", MODELS)
@settings(max_examples=80)
@given(turns=conversations, forced=st.sampled_from([None, "track_parcel"]), data=st.data())
def test_any_recipe_gives_a_valid_request(dialect, turns, forced, data):
    scene, recorded = scene_of(dialect, turns, forced)
    before = msgspec.json.encode(scene.run)
    positions = scene.call.positions()
    editable = [at for at in positions if scene.run.blocks[at].kind in (Kind.TEXT, Kind.TOOL_RESULT, Kind.DOCUMENT)]
    recipe = Recipe(
        tuple(data.draw(st.lists(st.sampled_from(SPELLINGS), max_size=3))),
        tuple(data.draw(st.sets(st.sampled_from(positions)))),
        tuple(
            data.draw(st.dictionaries(st.sampled_from(editable), st.sampled_from(["", "Edited."]), max_size=2)).items()
        ),
    )
    plan = Plan(scene, recipe, data.draw(st.sampled_from(ENDPOINTS)))
    check_request(plan.dialect, plan.original.request)
    check_request(plan.dialect, plan.trimmed.request)
    assert all(warning.detail for warning in plan.warnings)
    assert msgspec.json.encode(scene.run) == before
    assert rebuild(scene.run, scene.call) == recorded


@pytest.mark.parametrize("dialect", MODELS)
@given(turns=conversations, data=st.data())
def test_every_stressed_version_is_valid(dialect, turns, data):
    plan = Plan(scene_of(dialect, turns)[0], varied=True)
    evidence = data.draw(st.sampled_from([None, *(piece.position for piece in stress.evidence_choices(plan))]))
    for side in stress.versions(plan, stress.Stress(evidence, "It was 12.", "And now?")).values():
        check_request(dialect, side.request)


@pytest.mark.parametrize("dialect", MODELS)
@given(turns=conversations)
def test_with_no_trim_the_request_is_the_recorded_one(dialect, turns):
    scene, recorded = scene_of(dialect, turns)
    recorded.pop("stream", None)
    plan = Plan(scene)
    assert plan.original.request == plan.trimmed.request == recorded


@pytest.mark.parametrize("source", MODELS)
@pytest.mark.parametrize("target", MODELS)
def test_translation_keeps_what_was_said(source, target):
    turns = [("user", "Where is it?"), ("tools", "Looking.", [("get_order", {"id": "W1"}, {"status": "lost"})])]
    blocks = [
        block for block in scene_of(source, turns)[0].run.blocks if block.text and block.kind is not Kind.REASONING
    ]
    again = DIALECTS[target].read_request(assemble(blocks, target, {})).blocks
    assert [(b.kind, b.role) for b in again] == [(b.kind, b.role) for b in blocks]
    spoken = [["".join(b.text.split()) for b in side if b.kind is not Kind.TOOL_SCHEMA] for side in (again, blocks)]
    assert spoken[0] == spoken[1]


@pytest.mark.parametrize("dialect", MODELS)
def test_real_requests_translate_and_trim_into_valid_ones(dialect):
    with gzip.open(shared(f"corpus/api-calls/{dialect}.jsonl.gz"), "rt") as lines:
        records = [record for record in map(json.loads, lines) if "tool" in json.dumps(record["request"]).lower()]
    other = ENDPOINTS[3] if dialect == "anthropic-messages" else ENDPOINTS[2]
    for record in records[::5]:
        scene = CallContext(analyse(run_of({key: record[key] for key in ("model", "request", "response")})), 1)
        plan = Plan(scene, Recipe(("mask-results:keep=0", "sliding-window:messages=2", "tool-search:k=1")), other)
        check_request(plan.dialect, plan.trimmed.request)
