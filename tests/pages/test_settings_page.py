import pytest

from bloatscope.store import listing, user
from bloatscope.ui.access import TOKEN_VARIABLE
from tests.support.app import page_test
from tests.support.pages import labelled, text_of
from tests.support.stories import chat, stored


def test_a_price_a_window_and_a_threshold_apply_to_stored_runs(store):
    run_id = stored(store, chat("mine", text="word " * 60, model="home-made"))
    page = page_test("settings")
    assert "No price is listed" in text_of(page)
    labelled(page.text_input, "Input").set_value("2")
    assert "Nothing was saved" in text_of(labelled(page.button, "Save the figures").click().run())
    labelled(page.text_input, "Output").set_value("0")
    labelled(page.number_input, "Window, tokens").set_value(80)
    assert "The figures of 1 run changed" in text_of(labelled(page.button, "Save the figures").click().run())
    run = listing.read_summary(store, run_id)
    assert run["cost_usd"] == pytest.approx(run["input_tokens"] * 2e-6)
    assert "window-pressure" in run["finding_kinds"]

    page.number_input("threshold-window_share-0.7").set_value(100)
    labelled(page.button, "Save the thresholds").click().run()
    assert "window-pressure" not in listing.read_summary(store, run_id)["finding_kinds"]
    labelled(page.button, "Use the defaults").click().run()
    assert "window-pressure" in listing.read_summary(store, run_id)["finding_kinds"]

    labelled(page.button, "Forget mine").click().run()
    assert listing.read_summary(store, run_id)["cost_usd"] is None
    assert user.read_settings(store).prices == {}
    assert labelled(page.text_input, "Input").value == ""


@pytest.mark.parametrize(
    ("typed", "read"), [("1,2", 1.2), (" $0,125", 0.125), ("1,200", "as 1.200 or as 1200"), ("-1", "not a price")]
)
def test_a_price_is_read_as_it_was_meant_or_refused(store, typed, read):
    stored(store, chat("mine", model="gpt-4.1"))
    page = page_test("settings")
    labelled(page.text_input, "Input").set_value(typed)
    shown = text_of(labelled(page.button, "Save the figures").click().run())
    saved = [price.input for price in user.read_settings(store).prices.values()]
    assert (read in shown and not saved) if isinstance(read, str) else saved == [read]


def test_visitors_of_a_shared_server_see_the_settings_and_cannot_change_them(store, monkeypatch):
    stored(store, chat("mine", model="home-made"))
    monkeypatch.setenv(TOKEN_VARIABLE, "a-token-of-sixteen-letters")
    page = page_test("settings")
    assert "changed on the server itself" in text_of(page)
    assert list(page.table[0].value["Model"]) == ["home\\-made"]
    assert "70%" in list(page.table[-1].value["Value"])
    assert not page.number_input
    assert not page.button
