from hypothesis import given
from hypothesis import strategies as st

from bloatscope.views.inspector.highlights import Highlight, HighlightStyle, TextSegment, split_excerpts, split_text

SPANS = st.builds(
    lambda start, length, style: Highlight(start, start + length, style),
    st.integers(0, 60),
    st.integers(0, 30),
    st.sampled_from([HighlightStyle.OLD, HighlightStyle.NEW, HighlightStyle.MATCH]),
)


@given(st.text(max_size=60), st.lists(SPANS, max_size=6))
def test_pieces_spell_the_text_and_style_exactly_the_highlighted_characters(text, spans):
    pieces = split_text(text, spans)
    assert "".join(piece.text for piece in pieces) == text
    styled = [bool(piece.style) for piece in pieces for _ in piece.text]
    assert styled == [any(span.start <= at < span.end for span in spans) for at in range(len(text))]


def test_a_search_match_shows_over_an_old_value_whose_note_still_follows_it():
    pieces = split_text(
        "is pending.", [Highlight(3, 10, HighlightStyle.OLD, "→ paid"), Highlight(6, 10, HighlightStyle.MATCH)]
    )
    assert pieces == [
        TextSegment("is "),
        TextSegment("pen", HighlightStyle.OLD),
        TextSegment("ding", HighlightStyle.MATCH, "→ paid"),
        TextSegment("."),
    ]


def test_folding_keeps_a_highlight_from_deep_in_the_text():
    text = "x" * 5000 + "pending" + "y" * 5000
    pieces = split_excerpts(text, [Highlight(5000, 5007, HighlightStyle.OLD, "→ paid")])
    assert TextSegment("pending", HighlightStyle.OLD, "→ paid") in pieces
    assert [piece.style for piece in pieces].count(HighlightStyle.GAP) == 2
    assert sum(len(piece.text) for piece in pieces) < 600


def test_a_short_text_is_not_folded():
    assert split_excerpts("one\ntwo\nthree\nfour\nfive", []) is None
