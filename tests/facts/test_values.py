import pytest
from hypothesis import given
from hypothesis import strategies as st

from bloatscope.analysis.facts.values.model import ValueKind, are_same
from bloatscope.analysis.facts.values.scanner import scan


def only(text):
    (found,) = scan(f"it is {text}, thanks")
    assert found.end - found.start == len(text)
    return found.value


@pytest.mark.parametrize(
    ("sort", "spellings", "another"),
    [
        (ValueKind.DATE, ["5 March", "March 5th", "5th of March, 2025", "2025-03-05", "05/03/2025"], "5 April"),
        (ValueKind.DATE, ["Wednesday", "next Wednesday", "2025-03-05"], "Thursday"),
        (ValueKind.TIME, ["17:15", "5:15 pm", "5.15pm", "quarter past 5 in the evening", "17:15 UTC"], "5:15 am"),
        (ValueKind.TIME, ["noon", "12pm", "12:00"], "midnight"),
        (ValueKind.NUMBER, ["$1,200", "$1200.00", "1.200,00 €", "$1.2k", "twelve hundred dollars"], "$1,250"),
        (ValueKind.NUMBER, ["25 guests", "twenty-five people"], "25 nights"),
        (ValueKind.PHONE, ["(212) 555-0134", "+1 212 555 0134", "212.555.0134", "+12125550134"], "212-555-0143"),
        (ValueKind.PHONE, ["07700 900123", "+44 7700 900123"], "07700 900132"),
        (ValueKind.EMAIL, ["Jo@Example.com", "jo@example.com"], "jo@example.org"),
        (ValueKind.ADDRESS, ["14 Alder Road", "14 Alder Rd, Leeds LS6 2QT", "14 alder road"], "41 Alder Road"),
        (ValueKind.ADDRESS, ["Flat 3, 7 Quarry Lane", "7 Quarry Lane, Apt 3"], "7 Quarry Lane, Apt 4"),
        (ValueKind.ADDRESS, ["Hauptstraße 12, 10115 Berlin", "Hauptstr. 12"], "Hauptstraße 21"),
        (ValueKind.CODE, ["v4.2.0", "4.2.0"], "4.2.1"),
        (ValueKind.NAME, ["San Francisco", "San Fran", "San Francisco, CA"], "San Diego"),
    ],
)
def test_spellings_of_one_value_are_equal_and_another_value_is_not(sort, spellings, another):
    values = [only(text) for text in spellings]
    assert {value.sort for value in values} == {sort}
    assert all(are_same(values[0], value) for value in values)
    assert are_same(values[0], only(another)) is False


def test_a_weekday_and_a_date_cannot_be_compared():
    assert are_same(only("next Friday"), only("8 March")) is None


@pytest.mark.parametrize("text", ["I'll take that one", "you may go", "1. first things", "for one with a dial"])
def test_words_that_only_look_like_values(text):
    assert scan(text) == []


PIECES = [
    "5",
    "12",
    "٣",
    "²",
    "March",
    "pm",
    ":",
    "-",
    "/",
    ".",
    ",",
    " ",
    "$",
    "@",
    "(",
    "+",
    "İ",
    "Road",
    "one",
    "th",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join))
def test_any_text_is_scanned_into_stretches_that_follow_one_another(text):
    edges = [edge for found in scan(text) for edge in (found.start, found.end)]
    assert edges == sorted(edges)
    assert all(0 <= edge <= len(text) for edge in edges)
