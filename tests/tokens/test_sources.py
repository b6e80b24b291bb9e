import pytest
from hypothesis import given
from hypothesis import strategies as st

from bloatscope.tokens.ledger import Ledger
from bloatscope.tokens.sources import Source, is_retrieval_tool
from ingest.dialects.passages import split
from ingest.model import Kind, Role, make_block
from ingest.options import Options
from tests.support.runs import assistant, read, run_of, system, tool, tool_turn, user

PASSAGE = "Damaged parcels are replaced.\nTell us within thirty days."
LONG = (PASSAGE + " ") * 4


def passages(text, documents=()):
    pieces = split(make_block(Kind.TEXT, Role.USER, text), documents)
    return [piece.text.strip() for piece in pieces if piece.kind is Kind.DOCUMENT]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (f"Use this: <context>{PASSAGE}</context> Thanks", [f"<context>{PASSAGE}</context>"]),
        (f'<documents><Doc id="1">{PASSAGE}</Doc></documents>', [f'<Doc id="1">{PASSAGE}</Doc>']),
        (
            f"<doc_1>{PASSAGE}</doc_1><context>{PASSAGE}</context>",
            [f"<doc_1>{PASSAGE}</doc_1>", f"<context>{PASSAGE}</context>"],
        ),
        (f"Question: Why?\nContext: {LONG}\nAnswer:", [LONG.strip()]),
        (f"Context information is below.\n-----\n{LONG}\n-----\nGiven the context, answer.", [LONG.strip()]),
        ("Answer from what stands in <context></context> tags.", []),
        (f"<document>{PASSAGE}", []),
        (f"Context: {LONG}", []),
    ],
)
def test_marked_passages_are_cut_out(text, found):
    assert passages(text) == found


def test_a_retrievers_document_is_found_each_time_and_with_escapes():
    assert passages(f"{PASSAGE} and again {PASSAGE}", [PASSAGE]) == [PASSAGE] * 2
    assert passages(f"[Document(page_content={PASSAGE!r})]", [PASSAGE]) == [repr(PASSAGE)[1:-1]]


@given(
    st.lists(
        st.sampled_from(["<doc>", "</doc>", "<context>", "</context>", "\nContext: ", "\nAnswer:", PASSAGE, LONG, " "])
    )
)
def test_the_pieces_of_a_prompt_are_the_prompt(parts):
    text = "".join(parts)
    assert "".join(piece.text for piece in split(make_block(Kind.TEXT, Role.USER, text), [PASSAGE])) == text


@pytest.mark.parametrize(
    "name", ["search", "WebFetch", "google_search", "mcp__docs__search", "tavily_extract", "read_website", "query_kb"]
)
def test_a_search_of_reading_matter_is_retrieval(name):
    assert is_retrieval_tool(name)


@pytest.mark.parametrize(
    "name", ["search_flights", "retrieve_order", "ToolSearch", "update_wiki_page", "read_file", "7"]
)
def test_other_tools_are_not(name):
    assert not is_retrieval_tool(name)


def test_a_source_follows_from_what_a_block_is():
    messages = [system(f"Be brief. <context>{PASSAGE}</context>"), user("Hi"), *tool_turn("track", {}, "Leeds")]
    messages += [*tool_turn("ask", {}, f"<documents>{PASSAGE}</documents>", "c2"), assistant(f"<doc>{PASSAGE}</doc>")]
    ledger = Ledger(run_of({"messages": messages, "tools": [tool("track")]}))
    sources = "tools system retrieval history history tool_result history retrieval history"
    assert ledger.sources == sources.split()


def test_results_under_the_user_role_are_tool_results_or_retrieval():
    found = {"type": "search_result", "title": "Help", "content": [{"type": "text", "text": PASSAGE}]}
    results = [{"type": "tool_result", "tool_use_id": "a", "content": content} for content in ("Leeds", [found])]
    ledger = Ledger(run_of({"request": {"messages": [user(results)]}}))
    assert ledger.sources == [Source.TOOL_RESULT, Source.RETRIEVAL]


def test_the_user_can_name_a_retrieval_tool():
    transcript = {"messages": [user("Hi"), *tool_turn("ask", {}, PASSAGE), assistant("Yes.")]}
    (run,), _ = read([transcript], options=Options(retrieval_tools=("ask",)))
    assert Ledger(run).sources[2] is Source.RETRIEVAL
