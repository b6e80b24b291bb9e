from bloatscope.loading.loader import load
from bloatscope.loading.upkeep import Upkeep
from tests.support.app import page_test
from tests.support.logs import written
from tests.support.stories import cancellation


def test_a_page_says_so_while_runs_are_still_to_be_analysed(store, tmp_path):
    load(store, [written(tmp_path / "a.jsonl", [cancellation()])], quick=True)
    assert "Still analysing 1 run." in page_test("load").get("progress")[0].proto.text
    Upkeep(store).catch_up()
    assert not page_test("load").get("progress")
