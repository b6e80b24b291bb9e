import json
import socket
from datetime import UTC, datetime

import genai_prices
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from bloatscope.cli import app
from bloatscope.loading.storing import store_runs
from bloatscope.tokens.prices import PriceOverride, Prices, fill_in_tier
from ingest.model import Call, Inference, Usage
from tests.support.runs import run_of, user

JUNE_2026 = 1_781_000_000


@pytest.mark.parametrize(
    ("logged", "listed"),
    [
        ("Azure/GPT-4.1", "gpt-4.1"),
        ("openai:gpt-4o", "gpt-4o"),
        ("vertex_ai/gemini-2.5-pro", "gemini-2.5-pro"),
        ("models/gemini-2.5-flash", "gemini-2.5-flash"),
        ("anthropic/claude-4.5-sonnet-20250929", "claude-sonnet-4-5"),
        ("claude-sonnet-4@20250514", "claude-sonnet-4-20250514"),
    ],
)
def test_a_gateways_name_finds_the_model(logged, listed):
    assert Prices().rates(logged).input == Prices().rates(listed).input
    assert Prices().window(logged) == Prices().window(listed) > 0


@pytest.mark.parametrize("model", [None, "", "home-made", "ollama/deepseek-r1", "deepseek-r1:7b"])
def test_an_unknown_or_self_hosted_model_has_no_figures(model):
    assert (Prices().rates(model), Prices().window(model)) == (None, None)


def test_the_window_is_what_the_input_may_fill():
    assert Prices().window("gpt-5-mini-2025-08-07") == 272_000


def test_a_long_input_pays_the_higher_tier():
    short, long = (Prices().rates("gemini-2.5-pro", tokens, JUNE_2026) for tokens in (200_000, 200_001))
    assert (short.input, long.input) == pytest.approx((1.25e-6, 2.5e-6))


def test_a_call_pays_for_the_tier_of_service_that_it_asked_for():
    tiers = ("flex", None, "auto", {"odd": 1}, "priority")
    flex, *usual, priority = (Prices().rates_for(Call(model="gpt-5", params={"service_tier": t}), 9) for t in tiers)
    assert len(set(usual)) == 1
    assert flex.input < usual[0].input < priority.input


@given(
    model=st.sampled_from(["gpt-4o", "gpt-5.4", "claude-sonnet-4-5", "gemini-2.5-pro", "deepseek-chat"]),
    plain=st.integers(0, 300_000) | st.sampled_from([200_000, 200_001, 272_000]),
    cached=st.integers(0, 9000),
    at=st.integers(JUNE_2026 - 10**8, JUNE_2026 + 10**8),
)
def test_costs_agree_with_the_price_tables_own_calculator(model, plain, cached, at):
    usage = genai_prices.Usage(input_tokens=plain + cached, cache_read_tokens=cached, output_tokens=50)
    expected = genai_prices.calc_price(usage, model, genai_request_timestamp=datetime.fromtimestamp(at, UTC))
    rates = Prices().rates(model, plain + cached, at)
    assert rates.input_cost(plain + cached, cached) + 50 * rates.output == pytest.approx(float(expected.total_price))


@pytest.mark.parametrize(
    ("model", "dollars"),
    [
        ("deepseek-r1-distill-llama-70b", None),
        ("deepseek-ai/DeepSeek-R1-0528-Qwen3-8B", None),
        ("groq/deepseek-r1-distill-llama-70b", 0.75),
        ("deepseek/deepseek-r1:free", 0),
        ("ft:gpt-4o-mini-2024-07-18:acme:7b:abc", 0.3),
        ("azure/gpt-4o-2024-08-06.ft-abc", 3.75),
        ("ft:open-mistral-7b:1:2", None),
    ],
)
def test_a_derived_model_does_not_have_its_namesakes_price(model, dollars):
    assert Prices().cost(model, Usage(1_000_000), JUNE_2026) == pytest.approx(dollars)


def test_a_fine_tuned_model_has_its_base_models_window():
    assert Prices().window("ft:gpt-4o-mini-2024-07-18:acme::abc") == 128_000


@pytest.mark.parametrize(("tier", "factor"), [("flex", 0.5), ("batch", 0.5), ("priority", 2), ("default", 1)])
def test_the_tier_sets_the_price(tier, factor):
    assert Prices().cost("gpt-5", Usage(100_000, tier=tier), JUNE_2026) == pytest.approx(0.125 * factor)


def test_the_tier_that_was_served_outranks_the_one_asked_for():
    asked = {"service_tier": "priority"}
    assert fill_in_tier(Call(params=asked, usage=Usage(9, tier="default"))).tier == "default"
    assert fill_in_tier(Call(params=asked, usage=Usage(9))).tier == "priority"


def test_a_cost_is_itemised_with_each_inference_at_its_own_models_price():
    advice = Inference("advisor", Usage(1000, output=100), "claude-opus-4-5")
    cost = Prices().itemise("claude-sonnet-4-5", Usage(7000, 4000, 2000, 10, 1000, others=(advice,)), JUNE_2026)
    millionths = [part * 1e6 for part in (cost.read, cost.written, cost.uncached, cost.output, cost.other)]
    assert millionths == pytest.approx([1200, 3750 + 6000, 3000, 150, 5000 + 2500])


def test_an_override_keeps_what_it_leaves_out():
    rates = Prices({"claude-sonnet-4-5": PriceOverride(input=2)}).rates("claude-sonnet-4-5")
    assert [rates.input, rates.cached, rates.cache_write, rates.output] == pytest.approx([2e-6, 3e-7, 2.5e-6, 15e-6])
    assert Prices({"home-made": PriceOverride(input=2)}).rates("home-made") is None
    assert Prices({"Home-Made": PriceOverride(input=0, output=0)}).rates("home-made").input == 0


def test_looking_a_price_up_opens_no_connection(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("a connection was opened"))
    assert Prices().rates("openai/gpt-4o-2024-11-20")
    assert Prices().rates("a-model-from-next-year") is None


def price(*words):
    return CliRunner().invoke(app, ["price", *words])


def test_setting_a_price_prices_stored_runs_again(store):
    def figures():
        (row,) = store.rows("SELECT calls.cost_usd, context_window, runs.cost_usd AS whole FROM calls, runs")
        return tuple(row.values())

    response = {"usage": {"prompt_tokens": 1000, "completion_tokens": 100}}
    store_runs(store, [run_of({"request": {"model": "Home-Made", "messages": [user("Hi")]}, "response": response})])
    assert "unknown" in price().stdout
    assert "1 run changed" in price("home-made", "--input", "2", "--output", "10").stderr
    (row,) = json.loads(price("home-made", "--window", "8192", "--json").stdout)
    assert (row["model"], row["calls"], row["yours"]) == ("Home-Made", 1, ["input", "output", "window"])
    assert figures() == pytest.approx((0.003, 8192, 0.003))
    price("home-made", "--reset")
    assert figures() == (None, None, None)


@pytest.mark.parametrize("words", ["--input 1", "m --input nan", "m --output -1", "m --window 0"])
def test_a_figure_that_cannot_be_is_wrong_usage(store, words):
    assert price(*words.split()).exit_code == 2
