import os
import time

import pytest
from streamlit.testing.v1 import AppTest

from bloatscope.loading.loader import load
from bloatscope.store import Store, user
from bloatscope.store.memory import remembered
from bloatscope.store.writes import delete_runs
from bloatscope.ui import following, session
from ingest.model import Outcome
from tests.support.logs import request_log, written


def list_outcomes(store):
    return [row["outcome"] for row in store.rows("SELECT outcome FROM runs")]


@pytest.fixture
def run_id(store, tmp_path):
    (run_id,) = load(store, [written(tmp_path / "a.jsonl", request_log("first"))], quick=True).runs
    return run_id


def test_an_answer_is_kept_until_a_run_or_a_label_changes_in_any_process(store, run_id):
    read, other = remembered(list_outcomes), Store(store.path)
    first = read(store)
    user.save(other, "note", "1", "no run changed")
    assert read(store) is first
    for outcome in (Outcome.FAILURE, Outcome.SUCCESS):
        user.set_labels(other, {run_id: user.Label(outcome)})
        assert read(store) == [outcome]
    delete_runs(other, [run_id])
    assert read(store) == []


def test_a_page_lags_only_behind_others_who_keep_writing_to_a_large_store(store, run_id, monkeypatch):
    monkeypatch.setattr(session, "get_store", lambda: store)
    monkeypatch.setattr(session, "_QUIET_SECONDS", 1000)

    def label(writer, outcome):
        user.set_labels(writer, {run_id: user.Label(outcome)})
        return session.read_lately(list_outcomes)

    other = Store(store.path)
    assert label(other, Outcome.SUCCESS) == ["success"]
    assert label(other, Outcome.FAILURE) == ["failure"]
    monkeypatch.setattr(session, "_BYTES_A_SECOND_OF_LAG", 1)
    assert label(other, Outcome.SUCCESS) == ["failure"]
    os.utime(store.path, (time.time() - 2000,) * 2)
    assert session.read_lately(list_outcomes) == ["success"]
    assert label(store, Outcome.FAILURE) == ["failure"]


def test_a_page_that_may_have_lagged_is_drawn_again_once_the_store_is_quiet(store, run_id, monkeypatch):
    lags = iter([5])
    monkeypatch.setattr(following, "allow_lag", lambda _: next(lags, 0))

    def page(path):
        import streamlit as st

        from bloatscope.store import Store
        from bloatscope.ui.following import follow

        st.session_state["draws"] = st.session_state.get("draws", 0) + 1
        follow(Store(path))

    assert AppTest.from_function(page, args=[store.path], default_timeout=120).run().session_state["draws"] == 2
