"""The manual's examples run, and its table gives each trim's real defaults in the real order."""

import re

import pytest

from bloatscope.trims import TRIMS, parse_trim
from tests.support.runs import ROOT

PAGE = (ROOT / "docs" / "trims.md").read_text("utf-8")


@pytest.mark.parametrize(
    "example", re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL), ids=lambda text: str(len(text))
)
def test_an_example_runs(example):
    for framework in ("langchain", "agents", "pydantic_ai") if "hooks" in example else ():
        pytest.importorskip(framework)
    exec(example, {})


def test_the_table_lists_the_trims_with_their_defaults():
    table = PAGE.partition("## The trims")[2].partition("###")[0]
    assert [parse_trim(row) for row in re.findall(r"^\| `(.+?)`", table, re.MULTILINE)] == [
        trim() for trim in TRIMS.values()
    ]
