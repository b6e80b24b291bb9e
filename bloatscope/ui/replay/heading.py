"""Names the call, and stands in for the page when there is none."""

from __future__ import annotations

import streamlit as st

from bloatscope.replay import trials
from bloatscope.store import listing
from bloatscope.store.demo import is_demo
from bloatscope.text.titles import choose_heading
from bloatscope.text.wording import shorten
from bloatscope.ui import links, session, url_state
from bloatscope.ui.badges import DEMO_BADGE
from bloatscope.ui.replay.saved import show_trials
from bloatscope.ui.replay.state import ReplayState
from bloatscope.ui.text import escape_markdown
from bloatscope.ui.welcome import show_welcome


def show_heading(state: ReplayState) -> None:
    context, run = state.context, state.context.run
    badges = [DEMO_BADGE] if is_demo(run.tags) else []
    badges += [f":gray-badge[{escape_markdown(shorten(context.call.model, 50))}]"] if context.call.model else []
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        with st.container(gap=None, key="title"):
            st.header(
                escape_markdown(f"Replay call {context.number} of {shorten(choose_heading(run), 60)}"), anchor=False
            )
            st.markdown(" ".join([*badges, "Send it again, as recorded and trimmed, and compare the replies."]))
        st.number_input(
            "Call",
            1,
            len(run.calls),
            width=150,
            icon=":material/tag:",
            label_visibility="collapsed",
            **url_state.bind_widget("call", context.number, write=state.change),
        )
        query = links.build_inspector_query(run.id, context.number)
        st.page_link(links.locate_page("inspector"), label="Inspect", icon=":material/search:", query_params=query)


def show_empty_page() -> None:
    store = session.get_store()
    if listing.find_first_run(store) is None:
        show_welcome(store)
        return
    st.header("Replay a call, and test a fix", anchor=False)
    st.markdown("Open a run, then choose **Replay without this** beside a finding, or **Replay this call**.")
    with st.container(horizontal=True):
        st.page_link(links.locate_page("runs"), label="Choose a run", icon=":material/list:")
        if last := st.session_state.get("last-inspected"):
            query = {name: last[name] for name in ("run", "call") if name in last}
            label = "Replay the run that you last inspected"
            st.page_link(links.locate_page("replay"), label=label, icon=":material/replay:", query_params=query)
    if saved := trials.list_trials(store):
        st.subheader("Saved replays", anchor=False)
        show_trials(saved)
