import json

import pytest

from bloatscope.analysis.pipeline import analyse
from tests.support.findings import marked, prose
from tests.support.runs import assistant, run_of, system, tool, user

RULES = prose("rules", 2500)
MARKER = {"cache_control": {"type": "ephemeral"}}
START = 1_780_000_000


def turns(number, words=3):
    said = [user("Begin.")]
    for turn in range(number):
        said += [assistant(f"Reply {turn}."), user(prose(turn, words))]
    return said


def claude(usages, pauses=None, words=3, **request):
    """Each usage is (uncached, read, written). $3 a million tokens, $0.30 read, $3.75 written, $6 for an hour."""
    lines, moment = [], START
    for number, (plain, read, written) in enumerate(usages):
        moment += (pauses or {}).get(number + 1, 10)
        usage = {"input_tokens": plain, "cache_read_input_tokens": read, "cache_creation_input_tokens": written}
        reply = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": f"Reply {number}."}]}
        body = {"model": "claude-sonnet-4-5", "max_tokens": 9, "system": RULES, "messages": turns(number, words)}
        lines.append(
            {"run_id": "r", "timestamp": moment, "request": body | request, "response": reply | {"usage": usage}}
        )
    return lines


def openai(cached, pauses=None, model="gpt-4.1", size=10_240, change=lambda number: {}):
    lines, moment = [], START
    for number, read in enumerate(cached):
        moment += (pauses or {}).get(number + 1, 10)
        usage = {"prompt_tokens": size + 16 * number}
        usage |= {} if read is None else {"prompt_tokens_details": {"cached_tokens": read}}
        request = {"model": model, "messages": [system(RULES), *turns(number)]} | change(number)
        response = {"choices": [{"message": assistant(f"Reply {number}.")}], "usage": usage}
        lines.append({"run_id": "r", "timestamp": moment, "request": request, "response": response})
    return lines


def cache_findings(lines):
    return [finding for finding in analyse(run_of(*lines)).findings if finding.kind.startswith("cache")]


WARM = [(0, 0, 10_000), (0, 10_000, 20), (0, 10_020, 20)]


def test_a_pause_costs_the_write_less_the_read():
    (finding,) = cache_findings(claude([*WARM, (0, 0, 10_060)], {4: 20 * 60}, **MARKER))
    assert (finding.kind, finding.call, finding.subject) == ("cache-expired", 4, "after a pause of 20 minutes")
    assert finding.cost == pytest.approx(10_040 * (3.75 - 0.30) / 1e6)
    gain = (10_040 * (3.75 - 0.30) - 10_060 * (6 - 3.75)) / 1e6
    assert f"would have saved ${gain:.4f}" in finding.detail


def test_a_longer_lifetime_is_not_advised_where_it_would_not_last_or_not_pay():
    (overnight,) = cache_findings(claude([*WARM, (0, 0, 10_060)], {4: 9 * 3600}, **MARKER))
    assert "9 hours" in overnight.detail
    assert "No lifetime" in overnight.detail
    (early,) = cache_findings(claude([(0, 0, 10_000), (0, 0, 10_020), (0, 10_020, 50_000)], {2: 600}, **MARKER))
    assert "would not have paid" in early.detail


def test_an_automatic_cache_misses_with_or_without_a_pause():
    paused, unexplained = cache_findings(openai([0, 10_240, 0, 10_240, 1024], {3: 3000}))
    assert (paused.call, unexplained.call) == (3, 5)
    assert "prompt_cache_retention" in paused.detail
    assert "No pause" in unexplained.detail


@pytest.mark.parametrize(
    "lines",
    [
        pytest.param(lambda: claude(WARM, **MARKER), id="warm"),
        pytest.param(lambda: claude(WARM, {3: 3000}, **MARKER), id="a pause that the cache outlived"),
        pytest.param(lambda: claude([(500 + n, 0, 0) for n in range(6)], system="Be brief."), id="too short to cache"),
        pytest.param(lambda: claude([(10_000, 0, 0)]), id="one call"),
        pytest.param(lambda: claude([(10_000 + n, 0, 0) for n in range(3)], {2: 9000, 3: 9000}), id="too far apart"),
        pytest.param(lambda: openai([0, 9216, 10_240]), id="a cache that lags"),
        pytest.param(lambda: openai([None] * 4, {3: 9000}), id="no cache counts"),
        pytest.param(lambda: openai([0] * 4), id="a gateway that always logs zero"),
        pytest.param(lambda: openai([0, 0], {2: 9000}, model="gpt-4-turbo"), id="no cheaper price"),
    ],
)
def test_a_healthy_or_unknown_cache_is_quiet(lines):
    assert not cache_findings(lines())


def test_caching_that_was_never_asked_for_is_priced_net_of_writes():
    (finding,) = cache_findings(claude([(10_000, 0, 0), (10_020, 0, 0), (10_040, 0, 0)]))
    assert finding.kind == "cache-unused"
    assert finding.cost == pytest.approx((30_060 * 3 - 20_020 * 0.30 - 10_040 * 3.75) / 1e6)


def test_the_request_shows_it_where_the_usage_does_not():
    assert [f.kind for f in cache_findings(openai([None] * 4, model="anthropic/claude-sonnet-4.5"))] == ["cache-unused"]
    asked = openai([None] * 4, model="anthropic/claude-sonnet-4.5", change=lambda _: MARKER)
    assert not cache_findings(asked)
    assert not cache_findings([{"model": "claude-sonnet-4-5", "messages": [system(RULES), *turns(4)]}])


def test_bedrock_without_a_cache_point():
    def converse(number, extra):
        messages = [{"role": turn["role"], "content": [{"text": turn["content"]}]} for turn in turns(number)]
        request = {"modelId": "us.anthropic.claude-sonnet-4-5-20250929-v1:0", "system": [{"text": RULES}, *extra]}
        reply = {"output": {"message": {"role": "assistant", "content": [{"text": f"Reply {number}."}]}}}
        return {"run_id": "r", "request": request | {"messages": messages}, "response": reply}

    assert [f.kind for f in cache_findings([converse(n, []) for n in range(4)])] == ["cache-unused"]
    assert not cache_findings([converse(n, [{"cachePoint": {"type": "default"}}]) for n in range(4)])


def test_a_marker_on_the_system_prompt_alone_leaves_a_long_history_out():
    usages = [(10, 0, 8000), *((5000 * n, 8000, 0) for n in range(1, 6))]
    (finding,) = cache_findings(claude(usages, words=1500, system=[{"type": "text", "text": RULES, **MARKER}]))
    assert (finding.kind, finding.subject) == ("cache-unused", "the later turns")


def test_reasoning_that_the_provider_takes_out_is_no_expiry():
    lines, items = [], [user("Begin.")]
    for number, (size, read) in enumerate([(2048, 0), (9000, 2048), (16_000, 8960), (16_100, 2048)]):
        thought = {"type": "reasoning", "id": f"rs{number}", "summary": [], "encrypted_content": "x"}
        call = {"type": "function_call", "call_id": f"c{number}", "name": "read", "arguments": "{}"}
        output = [thought, call] if number < 2 else [{"type": "message", **assistant("Done.")}]
        usage = {"input_tokens": size, "input_tokens_details": {"cached_tokens": read}}
        request = {"model": "gpt-5", "input": list(items)}
        lines.append(
            {"run_id": "r", "request": request, "response": {"object": "response", "output": output, "usage": usage}}
        )
        result = {"type": "function_call_output", "call_id": f"c{number}", "output": prose(number, 2000)}
        items += [*output, result if number < 2 else user("Go on.")]
    assert not cache_findings(lines)


def shuffled_tools(number):
    names = ["city", "day"] if number % 2 else ["day", "city"]
    described = prose("tools", 600)
    return {"tools": [tool(f"tool_{n}", described, **{name: {"type": "string"} for name in names}) for n in range(3)]}


def test_the_order_of_a_schemas_keys_breaks_the_cache():
    analysis = analyse(
        run_of(*openai([None] * 3, change=lambda n: shuffled_tools(n) | {"messages": turns(n)}, size=5000))
    )
    (finding,) = (finding for finding in analysis.findings if finding.kind == "cache-break")
    assert "order" in finding.detail
    now, was = (marked(analysis, mark) for mark in finding.evidence)
    assert (now.index("city") < now.index("day"), was.index("day") < was.index("city")) == (True, True)
    assert not cache_findings(openai([None] * 3, change=lambda _: shuffled_tools(0)))


@pytest.mark.parametrize(
    ("ending", "shown"),
    [
        (lambda n: "\n\nAlways be kind." * n, "“Always be kind.” was added"),
        (lambda n: "\n" * (n + 1), "white space"),
        (lambda n: f"\n{'=' * 200}{n}", "=1”"),
        (lambda n: "\n" + json.dumps({"clock": n}), '“{"clock": 0}” became “{"clock": 1}”'),
    ],
)
def test_the_evidence_of_a_break_shows_what_differs(ending, shown):
    lines = openai([0] * 3, change=lambda n: {"messages": [system(RULES + ending(n)), *turns(n)]})
    (finding,) = cache_findings(lines)
    assert (finding.kind, shown in finding.detail) == ("cache-break", True)


def test_a_changed_setting_is_a_break_and_a_change_after_a_long_pause_is_not():
    (finding,) = cache_findings(openai([0, 10_240, 0], change=lambda n: {"reasoning_effort": "high"} if n == 2 else {}))
    assert (finding.kind, finding.subject) == ("cache-break", "the reasoning_effort setting")
    clocked = openai([0, 0], {2: 9000}, change=lambda n: {"messages": [system(f"Day {n}. {RULES}"), *turns(n)]})
    assert not cache_findings(clocked)
