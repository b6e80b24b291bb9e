import threading
import time

from bloatscope.demo import load_demo
from bloatscope.ui import upkeep
from tests.support.app import page_test
from tests.support.logs import column
from tests.support.pages import labelled


def test_the_chosen_incident_opens_before_the_rest_of_the_demo_is_loaded(store, monkeypatch):
    may_go_on = threading.Event()

    def load_later(into, progress):
        may_go_on.wait(300)
        load_demo(into, progress, only=["forgotten-rule"])

    monkeypatch.setattr(upkeep, "load_demo", load_later)
    labelled(page_test("runs").button, "Try the demo").click().run()
    assert column(store, "SELECT name FROM runs") == ["old-address"]
    assert page_test("load").get("progress")[0].proto.text == "Loading the rest of the demo."
    may_go_on.set()
    deadline = time.monotonic() + 300
    while page_test("load").get("progress") and time.monotonic() < deadline:
        time.sleep(0.5)
    assert set(column(store, "SELECT name FROM runs")) == {"old-address", "forgotten-rule", "forgotten-rule-healthy"}
