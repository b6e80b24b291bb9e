import pytest

from bloatscope.analysis.pipeline import analyse
from bloatscope.demo import INCIDENTS, build_incident_file
from bloatscope.text.phrases import compile_phrase
from bloatscope.tokens.sources import Source
from bloatscope.views.inspector import growth
from bloatscope.views.inspector.blocks import CallBlocks
from bloatscope.views.inspector.guide import Guide
from bloatscope.views.inspector.highlights import HighlightStyle
from bloatscope.views.inspector.search import find_matches
from ingest.reading import read_runs
from tests.support.runs import run_of
from tests.support.stories import cancellation, chat


@pytest.fixture(scope="module")
def guide():
    return Guide(analyse(run_of(cancellation())))


def rows(guide, number):
    return CallBlocks(guide, number).rows(guide.run.call(number).positions())


def pieces(holder):
    """The text of a row, or of all the fields under it."""
    own, inner = (holder.text, holder.fields) if hasattr(holder, "fields") else (holder.value, holder.inner)
    return [*own, *(piece for field in inner for piece in pieces(field))]


def struck(guide, number):
    return [(row, piece) for row in rows(guide, number) for piece in pieces(row) if piece.style is HighlightStyle.OLD]


def test_an_old_value_is_struck_only_on_its_record_and_only_once_the_new_one_is_there(guide):
    assert struck(guide, 3) == []
    ((row, piece),) = struck(guide, 4)
    assert "B-1001" in guide.run.blocks[row.at].text
    assert (piece.text, piece.note) == ("pending", "→ cancelled, from call 4")


def test_rows_say_since_when_they_are_sent_and_what_an_unused_schema_costs(guide):
    shown = rows(guide, 3)
    assert [row.age for row in shown[-3:]] == ["re-sent since call 2", "new", "new"]
    assert [(row.name, row.unused[0]) for row in shown if row.unused] == [("print_voucher", "$")]


def test_search_ignores_case_and_takes_its_words_literally(guide):
    matches = find_matches(guide, compile_phrase("b-1001"))
    assert [guide.ledger.sources[at] for at in matches].count(Source.TOOL_RESULT) == 2
    assert find_matches(guide, compile_phrase("B-.*")) == []


def test_a_block_is_shown_at_the_nearest_call_that_has_it(guide):
    last_reply, first_result = len(guide.run.blocks) - 1, guide.run.call(2).positions()[-1]
    assert guide.call_showing(last_reply, 1) == 5
    assert guide.call_showing(first_result, 1) == 2
    assert guide.call_showing(first_result, 4) == 4


def test_a_run_opens_where_it_went_wrong():
    incident = INCIDENTS[0]
    guide = Guide(analyse(next(read_runs(build_incident_file(incident.name)))))
    number, position = guide.opening()
    assert number == incident.call
    assert HighlightStyle.OLD in [highlight.style for highlight in guide.highlights(position, number)]


def test_a_long_block_is_sent_whole_only_when_opened():
    text = "word " * 5000
    guide = Guide(analyse(run_of(chat("long", text=text))))
    assert len(CallBlocks(guide, 1).rows([0])[0].text[0].text) < 1000
    assert CallBlocks(guide, 1, opened={0: True}).rows([0])[0].text[0].text.startswith(text)


def test_a_long_run_is_drawn_with_few_marks_that_lose_no_tokens():
    guide = Guide(analyse(run_of(chat("long", turns=700))))
    bars, strip = growth.build_bars(guide, 333), CallBlocks(guide, 700).strip()
    assert len(bars) <= 150
    assert 333 in [bar.call for bar in bars]
    assert bars[-1].billed == sum(count.input for count in guide.ledger.counts)
    assert len(strip) <= 241
    assert sum(segment.tokens for segment in strip) == sum(guide.ledger.tokens[:-1])


def test_unused_schemas_have_a_lane_of_their_own(guide):
    schemas = [lane for lane in growth.build_lanes(guide, "main") if lane.source is Source.TOOLS]
    assert [(lane.first, lane.last, lane.wasted) for lane in schemas] == [(1, 5, False), (1, 5, True)]
    assert "print_voucher" in schemas[1].name
