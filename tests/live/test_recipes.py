"""The manual's recipes, run as they are written, each in a process of its own since they set global state."""

import json
import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from bloatscope.store import reads
from tests.live.test_receiver import PROTOBUF, Server
from tests.support.frameworks import ANSWER, INSTRUCTIONS, make_script
from tests.support.model_server import model_server
from tests.support.otlp import span, traces, usage
from tests.support.runs import ROOT, assistant, read, run_of, system, user

RECIPES = {
    "LangGraph": ("openinference.instrumentation.langchain", "make_langgraph_agent"),
    "OpenAI Agents SDK": ("openinference.instrumentation.openai_agents", "make_openai_agent"),
    "Pydantic AI": ("pydantic_ai", "make_pydantic_agent"),
}


def find_code(heading):
    section = (ROOT / "docs" / "live.md").read_text().partition(f"# {heading}\n")[2]
    return re.search(r"```python\n(.*?)```", section, re.DOTALL)[1]


@contextmanager
def collect_batches():
    batches = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            batches.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", batches
        finally:
            server.shutdown()


@pytest.mark.parametrize("framework", RECIPES)
def test_a_recipe_gives_one_whole_run_with_its_tag_and_outcome(store, framework):
    package, maker = RECIPES[framework]
    pytest.importorskip(package)
    with model_server(make_script()) as model, collect_batches() as (endpoint, batches):
        own = f"from tests.support import frameworks\nagent = frameworks.{maker}({model.url!r})\n"
        program = find_code("Set up a framework") + own + find_code(framework)
        program += find_code("Tag runs and give their outcome")
        # Nothing else is passed on, so the agent has no key and no other place to send anything.
        environment = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
        environment |= {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_RESOURCE_ATTRIBUTES": "prompt_version=7"}
        environment |= {"LANGSMITH_TRACING": "false"}
        subprocess.run([sys.executable, "-c", program], cwd=ROOT, env=environment, check=True, timeout=300)
    server = Server(store)
    assert {server.post(body, PROTOBUF, path).status_code for path, body in batches} == {200}
    (run_id,) = {call["run_id"] for call in server.calls()}
    with store.reading():
        run = reads.read_analysis(store, run_id).run
    assert (run.name, run.outcome, run.tags["prompt_version"]) == ("desk-7", "success", "7")
    assert [(call.usage.input, call.usage.cached) for call in run.calls] == [(100 * n, 40) for n in (1, 2, 3, 4)]
    assert [(call.gap, call.fidelity, call.tools_known) for call in run.calls if not call.complete] == []
    sent = run.input(run.calls[1])
    assert (sent[0].name, sent[1].text, sent[-1].text) == ("find_book", INSTRUCTIONS, "atlas: on loan until Friday")
    assert run.output(run.calls[-1])[0].text == ANSWER


def test_only_the_applications_own_resource_attributes_become_tags():
    request = traces(span(1, usage()))
    named = ("prompt_version", "app.arm", "process.pid", "telemetry.sdk.name", "vendor.api_key")
    attributes = request["resourceSpans"][0]["resource"]["attributes"]
    attributes += [{"key": key, "value": {"stringValue": "7"}} for key in named]
    assert run_of(request).tags == {"service": "library-desk", "prompt_version": "7", "app.arm": "7"}


@pytest.mark.parametrize(
    ("root", "child", "outcome"),
    [
        ({"outcome": "failure"}, {"outcome": "success"}, "failure"),
        ({}, {"outcome": "success"}, None),
        ({}, {"bloatscope.outcome": False}, "failure"),
    ],
)
def test_the_outcome_of_one_step_is_not_the_runs(root, child, outcome):
    assert run_of(traces(span(1, root), span(2, usage() | child, parent=1))).outcome == outcome


@pytest.mark.parametrize(("beside", "runs"), [({"agent_trace_id": "trace_1"}, 1), ({}, 2)])
def test_only_the_agents_sdks_group_joins_traces(beside, runs):
    roots = [span(n, {"group_id": "desk-7"} | beside, trace=n) for n in (1, 2)]
    calls = [span(n + 10, usage(), trace=n, parent=n) for n in (1, 2)]
    assert len(read([traces(*roots, *calls)])[0]) == runs


@pytest.mark.parametrize("instructions", [[], [system("Desk.")]])
def test_the_holes_that_the_agents_sdk_leaves_are_no_lost_messages(instructions):
    items = [user("Hello."), *[{"type": "reasoning", "summary": []}] * 2, assistant("Hi."), user("Bye.")]
    attributes = {"openinference.span.kind": "LLM", "input.value": json.dumps(items)}
    for index, item in [*enumerate(instructions), *enumerate(items, 1)]:
        attributes |= {f"llm.input_messages.{index}.message.{key}": item[key] for key in item if "role" in item}
    run = run_of(traces(span(1, attributes), scope="openinference.instrumentation.openai_agents"))
    assert run.calls[0].gap is None
    assert [block.text for block in run.blocks] == [item.get("content", "") for item in (*instructions, *items)]
