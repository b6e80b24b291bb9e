import json

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bloatscope.text.phrases import compile_phrase, quote_match

DUCKDB = duckdb.connect()


def find(typed, text):
    """Return what is matched, once Python and DuckDB agree on it."""
    search = compile_phrase(typed)
    found = search.search(text)
    assert DUCKDB.execute("SELECT regexp_matches(?, ?)", [text, search.pattern]).fetchone() == (bool(found),)
    return found and found[0]


@pytest.mark.parametrize(
    ("typed", "matched"),
    [
        ("I changed my mind", "i CHANGED\n  my\u00a0mind"),
        ('"changed my mind"', "changed my mind"),
        ("“changed my mind”", "changed **my** mind"),
        ("I've paid", "I’ve paid"),
        ("I’ve paid", "I've paid"),
        ("I've paid twice", r"I\u2019ve paid\ntwice"),
        ("übel", r"\u00dcbel"),
        ("Mu\u0308nchen", "MÜNCHEN"),
        ('"id": "a-1"', r"\"id\": \"a–1\""),
        ("50% (a.*) [x]", "50% (a.*) [x]"),
    ],
)
def test_a_phrase_is_found_however_it_is_spelt(typed, matched):
    assert find(typed, f"Well, {matched} today.") == matched


@pytest.mark.parametrize("text", ["my mind changed", "changed it in my mind", "changedmy mind"])
def test_the_words_of_a_phrase_must_follow_one_another(text):
    assert find("changed my mind", text) is None


def test_nothing_typed_is_no_search():
    assert compile_phrase(" \n") is None


@given(st.text(st.characters(categories=["Ll", "Lu", "N", "P", "S"], max_codepoint=0x2FF)))
def test_any_word_finds_itself_in_text_and_in_json(word):
    word += "x"
    assert find(word, word)
    assert find(word, json.dumps(word))


def test_an_excerpt_is_one_line_around_the_match():
    before, match, after = quote_match("word " * 40 + "I’ve\n paid" + " more" * 40, compile_phrase("I've paid"))
    assert (before[:6], match, after[-2:]) == ("…word ", "I’ve paid", "e…")
