import pytest

from bloatscope.tokens.caching import add_charges, charge, find_cache_rule, uses_cache
from bloatscope.tokens.prices import Prices
from ingest.exchanges import read_exchange
from ingest.model import Call, Kind, Role, Usage, make_block

CLAUDE = Call(model="claude-sonnet-4-5")
GPT = Call(model="gpt-4.1")


def said(word, times=1):
    return make_block(Kind.TEXT, Role.USER, f" {word}" * times)


def test_openai_reads_whole_steps_past_its_minimum():
    assert [charge(GPT, 5000, shared, Prices()).read for shared in (1023, 1024, 1279, 1280)] == [0, 1024, 1152, 1280]
    assert charge(GPT, 5000, 1280, Prices()).cost == pytest.approx((1280 * 0.5 + 3720 * 2) / 1e6)


def test_claude_pays_extra_to_write_and_only_when_it_caches():
    cached = charge(CLAUDE, 3000, 2000, Prices())
    assert (cached.read, cached.written) == (2000, 1000)
    assert cached.cost == pytest.approx((2000 * 0.3 + 1000 * 3.75) / 1e6)
    assert charge(CLAUDE, 3000, 2000, Prices(), caching=False).cost == cached.cost_without_cache == pytest.approx(0.009)


@pytest.mark.parametrize(
    ("model", "minimum"),
    [("us.anthropic.claude-haiku-4-5-20251001-v1:0", 4096), ("claude-opus-4-20250514", 1024), ("gemini-2.5-pro", 2048)],
)
def test_the_minimum_follows_the_model(model, minimum):
    assert find_cache_rule(model).minimum == minimum


def test_one_unknown_price_makes_the_total_unknown():
    summed = add_charges([charge(GPT, 10, 0, Prices()), charge(Call(model="home-made"), 10, 0, Prices())])
    assert (summed.tokens, summed.cost, summed.cost_without_cache) == (20, None, None)


def test_claude_caches_only_when_asked():
    part = {"type": "text", "text": "Hello", "cache_control": {"type": "ephemeral"}}
    marked = read_exchange({"model": CLAUDE.model, "system": [part], "messages": []})
    assert uses_cache(marked.call, marked.blocks)
    assert uses_cache(Call(model=CLAUDE.model, usage=Usage(cached=5)))
    assert uses_cache(GPT)
    assert not uses_cache(CLAUDE, [said('"cache_control"')])
