import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bloatscope.text.contrast import shorten_pair
from bloatscope.views.inspector.blocks import CallBlocks
from bloatscope.views.inspector.guide import Guide
from bloatscope.views.inspector.highlights import Highlight, HighlightStyle
from bloatscope.views.inspector.tree import build_tree
from tests.support.runs import analysed, assistant, tool_turn, user

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-999, 999) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=8,
)


def mark(text, words):
    return Highlight(text.index(words), text.index(words) + len(words), HighlightStyle.MATCH)


def check(fields, value, tokens):
    assert sum(field.tokens for field in fields) == tokens
    members = value.items() if isinstance(value, dict) else enumerate(value)
    for field, (name, inner) in zip(fields, members, strict=True):
        assert field.name == str(name)
        if field.inner:
            check(field.inner, inner, field.tokens)
        else:
            assert field.value[0].text == (inner if inner and isinstance(inner, str) else json.dumps(inner))


@given(st.lists(VALUES, min_size=1, max_size=3), st.integers(0, 5000), st.booleans())
def test_a_tree_holds_every_value_and_its_tokens_add_up_at_every_level(value, tokens, escaped):
    check(build_tree(json.dumps(value, ensure_ascii=escaped), tokens, []), value, tokens)


def test_a_new_result_is_a_tree_with_the_fields_that_a_later_reply_uses():
    order = {"parcel": {"tracking": "ZX-88231", "depot": "Leeds North"}, "terms": "No refunds after ten days. " * 30}
    guide = Guide(analysed([user("Where is it?"), *tool_turn("get", {}, order), assistant("It is ZX-88231.")]))
    (row,) = CallBlocks(guide, 2).rows([2])
    parcel, terms = row.fields
    assert [(field.name, field.used) for field in (parcel, *parcel.inner, terms)] == [
        ("parcel", True),
        ("tracking", True),
        ("depot", False),
        ("terms", False),
    ]
    assert terms.tokens > 0.8 * row.tokens
    assert CallBlocks(guide, 2, opened={2: False}).rows([2])[0].fields == []


def test_a_highlight_stays_on_its_words_in_an_escaped_value():
    text = json.dumps({"note": "Zoë said:\nsend it back"})
    (field,) = build_tree(text, 10, [mark(text, "send it")])
    assert [(piece.text, piece.style) for piece in field.value] == [
        ("Zoë said:\n", ""),
        ("send it", "match"),
        (" back", ""),
    ]


@pytest.mark.parametrize("words", ["status", '"paid", "total": 12'])
def test_a_highlight_that_no_one_value_holds_leaves_the_text_as_it_is(words):
    text = '{"status": "paid", "total": 12}'
    assert build_tree(text, 10, [mark(text, words)]) == []


def test_two_long_values_are_cut_to_where_they_differ():
    start, end = "telemetry.Track(cmd, settings.Strategy, agent, settings.Enabled, ", ") // sent once for each command"
    assert shorten_pair(f"{start}Version{end}", f"{start}build.Version{end}", 30) == (
        "…Version) // sent once for ea…",
        "…build.Version) // sent once…",
    )
    assert shorten_pair("14 Alder Road, Leeds", "14 Alder Road, York", 30) == (
        "14 Alder Road, Leeds",
        "14 Alder Road, York",
    )
