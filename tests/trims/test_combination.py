import pytest

from bloatscope.trims import parse_trim, parse_trims
from ingest.errors import Refusal


def test_a_combination_is_spelled_in_the_order_in_which_it_applies():
    assert str(parse_trim("auto&dedupe")) == "dedupe & auto"
    assert parse_trims(["auto & dedupe"]) == parse_trims(["dedupe", "auto"])
    assert parse_trim("auto & auto") == parse_trim("auto")


def test_fields_are_listed_once_for_each_tool():
    first, second, later = (f"project-fields:fields={field},tool={tool}" for field, tool in ("xa", "yb", "za"))
    assert list(map(str, parse_trims([first, second, later]))) == [later, second]


@pytest.mark.parametrize("other", ["drop-unused-tools", "summarize", ""])
def test_what_cannot_be_joined_is_refused(other):
    with pytest.raises(Refusal):
        parse_trim(f"auto & {other}")
