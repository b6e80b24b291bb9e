import json

from hypothesis import given
from hypothesis import strategies as st

from bloatscope.text.differences import cut_excerpt, mark_differences, match_sequences


def marked(stretches):
    return [text for text, differs in stretches if differs]


def test_a_few_fields_kept_of_a_long_result_are_not_struck_through():
    rows = [{"id": f"row_{n}", "notes": f"note {n} " + "filler " * 30, "state": "open"} for n in range(2000)]
    kept = json.dumps([{"id": row["id"], "state": "open"} for row in rows], separators=(",", ":"))
    old, new = mark_differences(json.dumps(rows, indent=2), kept)
    assert marked(new) == []
    assert len(marked(old)) == 2000
    assert all('"notes"' in text and "row_" not in text and "open" not in text for text in marked(old))


def test_the_ends_of_a_log_of_like_lines_are_kept():
    old, new = mark_differences("start\n" + "still waiting\n" * 5000 + "done", "start\nstill waiting\n[cut]\ndone")
    assert marked(new) == ["[cut]"]
    assert "".join(text for text, differs in old if not differs).split() == ["start", "still", "waiting", "done"]


def test_unrelated_texts_are_not_matched_on_small_words():
    before, after = "Your parcel left the depot in Leeds today", "Refunds reach the card in several weeks"
    assert mark_differences(before, after) == ([(before, True)], [(after, True)])


def test_an_excerpt_shows_what_follows_a_long_cut():
    old, _ = mark_differences("first " + "gone " * 900 + "last", "first last")
    assert cut_excerpt(old, 600)[-1] == (" last", False)


@given(st.lists(st.integers(0, 12), max_size=200), st.lists(st.integers(0, 12), max_size=200))
def test_matches_are_equal_and_in_order(old, new):
    ends = 0, 0
    for x, y, size in match_sequences(old, new):
        assert old[x : x + size] == new[y : y + size] != []
        assert x >= ends[0]
        assert y >= ends[1]
        ends = x + size, y + size


@given(st.text('ab "\\,\n', max_size=80), st.text('ab "\\,\n', max_size=80))
def test_marking_loses_no_text(before, after):
    assert ["".join(text for text, _ in side) for side in mark_differences(before, after)] == [before, after]
