"""What the model did: the broken calls first, then each trim beside its baseline."""

from __future__ import annotations

import streamlit as st

from bloatscope.experiments import sentences, sets, tables
from bloatscope.experiments.results import Results, TrimResult
from bloatscope.replay.trials import list_trials
from bloatscope.text.wording import format_count, shorten
from bloatscope.ui import links
from bloatscope.ui.experiments import asking, charts
from bloatscope.ui.experiments.menus import show_save_form
from bloatscope.ui.experiments.state import ExperimentState
from bloatscope.ui.experiments.table import show_table
from bloatscope.ui.pager import paginate
from bloatscope.ui.sending import show_progress
from bloatscope.ui.slides import show_csv_button, show_export_buttons
from bloatscope.ui.text import escape_markdown

_PAGE_CALLS = 4
_TITLE = "Good replies, with and without each trim"
_GOOD = (
    "A good reply takes the recorded action, with valid arguments and no stale value. Where the recorded reply was "
    "itself the mistake, it avoids that mistake. Replies in words alone are not compared."
)
_HINTS = {
    "Calls": "Those that the trim changed. Both sides are scored on just these.",
    "Broke / fixed": "Calls that went from mostly good replies to mostly bad, and the reverse. Chance does both too.",
    "Runs that kept their actions": "Carried on, most repeats made just the recorded tool calls.",
    "Cost per such run": "One path for each call, at list price with no cache, over the runs that kept their actions.",
    "Same action": "The same tools with the same arguments as recorded.",
    "Right tool": "Where the recorded reply called tools: the same ones, whatever the arguments.",
    "Valid tool calls": "Of replies with a tool call: the tool was on offer and the arguments fit its schema.",
    "Stale uses": "Replies that use a value which a later one had replaced.",
    "Tokens": "The mean input, estimated.",
    "Seconds": "The median wait, with any summary that a model had to write first.",
    "Cost per good reply": "All replies at list price with no cache, over the good ones. Summaries count.",
    "Good replies gained, in 100": "The likely range, widened for the number of trims tried. Negative is a loss.",
}


def show_model_view(state: ExperimentState) -> None:
    if state.job:
        show_progress(state.job, "Stop")
        st.caption("It goes on if you leave this page.")
        return
    asking.show_controls(state)
    if not (results := state.results):
        return
    for problem in sentences.list_problems(results):
        st.warning(escape_markdown(problem), icon=":material/warning:")
    st.caption(escape_markdown(sentences.write_receipt(results)))
    if results.arms:
        _show_broken(state, results)
        _show_scores(state, results)


def _show_broken(state: ExperimentState, results: Results) -> None:
    if not (broken := results.broken):
        st.markdown("**No trim broke a call.**")
        return
    calls = sets.make_set([(one.call.run_id, one.call.call_id) for one in broken], "calls that a trim broke")
    st.subheader(format_count(calls.size, "broken call"), anchor=False)
    st.caption("Mostly good replies untrimmed, mostly bad ones trimmed. Each opens in Replay, with its replies.")
    with paginate(len(broken), _PAGE_CALLS) as page:
        grid = st.grid(2, min_column_width=380)
        for one in broken[page]:
            with grid.container(border=True, gap="xxsmall", height="stretch"):
                _show_call(state, one)
    show_save_form(state.store, state.design, calls, "Keep them as a set, to test the next fix on", "save-broken")


def _show_call(state: ExperimentState, one: TrimResult) -> None:
    call, what = one.call, sentences.describe_breakage(one)
    kept = any(trial.id == one.pair.replay for trial in list_trials(state.store, call.run_id))
    query = {"saved": one.pair.replay} if kept else links.build_replay_query(call.run_id, call.number, [one.trim])
    label = (
        f"**{escape_markdown(one.title)}** · {escape_markdown(f'call {call.number} of {shorten(call.run_name, 28)}')}"
    )
    st.page_link(links.locate_page("replay"), label=label, icon=":material/replay:", query_params=query)
    st.markdown(escape_markdown(what.claim))
    st.caption(
        f"**Recorded:** {escape_markdown(call.recorded)}  \n**Trimmed:** "
        f"{escape_markdown(what.evidence or '(nothing)')}"
    )


def _show_scores(state: ExperimentState, results: Results) -> None:
    st.subheader(_TITLE, anchor=False)
    judge = results.experiment.judge
    note = f"A good reply passes the judge {judge}, with valid arguments and no stale value." if judge else _GOOD
    st.caption(escape_markdown(note))
    chart = charts.draw_good_replies(results.arms)
    st.altair_chart(chart, alt=_TITLE)
    notes = [
        sentences.write_receipt(results),
        *sentences.note_provenance(state.survey),
        *sentences.list_cautions(results),
    ]
    show_export_buttons(chart, _TITLE, notes, lambda: tables.format_csv(tables.export_replies(results)))
    st.caption("Each figure reads: untrimmed → trimmed.")
    show_table(tables.tabulate_replies(results), _HINTS)
    show_csv_button("Every call", "calls.csv", lambda: tables.format_csv(tables.export_calls(results)))
