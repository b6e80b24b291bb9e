"""Tests what breaks a good reply, and charts the results."""

from __future__ import annotations

import streamlit as st

from bloatscope.replay import stress
from bloatscope.replay.judges import Judge
from bloatscope.replay.trials import Trial
from bloatscope.text.wording import shorten
from bloatscope.ui import url_state
from bloatscope.ui.replay import replies
from bloatscope.ui.replay.controls import ReplayControls
from bloatscope.ui.text import escape_markdown
from bloatscope.views.palette import ACCENT, NEUTRAL

_MOST_CHOICES = 200


def show_stress(form: ReplayControls) -> None:
    plan, trial, repeats = form.plan, form.state.trial, form.limits.repeats
    if trial and trial.kind == "stress" and not form.running and form.judge and trial.answers:
        _show_results(trial, form.judge)
    st.markdown(
        "Does a good reply survive? This sends the trimmed side with its key evidence at the start, in the middle and "
        "at the end, with an outdated fact planted, and with the question reworded."
    )
    parts = {part.position: part for part in stress.rank_evidence(plan)[:_MOST_CHOICES]}
    labels = {at: f"{part.label} #{at}: {shorten(part.block.text, 110)}" for at, part in parts.items()}
    position = asked if (asked := url_state.read_number("evidence")) in parts else next(iter(parts), None)
    bound = url_state.bind_widget("evidence", position, resets=("outdated",))
    st.selectbox("Key evidence", list(labels), format_func=labels.__getitem__, **bound)
    first, second = st.columns(2)
    suggestion = stress.suggest_outdated(plan, parts[position]) if position is not None else ""
    outdated, question = st.query_params.get("outdated", suggestion).strip(), st.query_params.get("question", "")
    # A space stands for none, since an empty parameter would bring the suggestion back.
    bound = url_state.bind_widget("outdated", outdated, write=lambda text: url_state.go(outdated=text or " "))
    first.text_area("Outdated fact to plant", placeholder="Leave it empty to plant none.", **bound)
    bound = url_state.bind_widget("question", question)
    second.text_area("Reworded question", placeholder="Leave it empty, and the model rewords it.", **bound)
    task = form.state.begin(1).prepare_stress(plan, stress.Stress(position, outdated, question), repeats)
    form.show_button(f"Run {repeats} × each version", task, "run-stress", "vital_signs")


def _show_results(trial: Trial, judge: Judge) -> None:
    import altair as alt

    counts = stress.count_versions(trial, judge)
    st.markdown(f"**{escape_markdown(stress.conclude(trial, judge))}**")
    labels = {name: f"{one.good} of {one.judged}" if one.judged else "not tested" for name, one in counts.items()}
    rows = [
        {"version": name, "share": one.good / (one.judged or 1), "label": labels[name]} for name, one in counts.items()
    ]
    base = alt.Chart({"values": rows}).encode(
        x=alt.X(
            "share:Q", title="Good replies", axis=alt.Axis(format="%", tickCount=5), scale=alt.Scale(domain=[0, 1])
        ),
        y=alt.Y("version:N", title=None, sort=None, axis=alt.Axis(labelLimit=220)),
    )
    texts = base.mark_text(align="left", dx=5, color=NEUTRAL).encode(text="label:N")
    chart = (base.mark_bar(color=ACCENT, size=18) + texts).properties(padding={"right": 50})
    st.altair_chart(chart, width=760, height=70 + 32 * len(rows))
    with st.expander("The replies, and what was changed"):
        st.text(trial.setup)
        for name, answers in trial.answers.items():
            replies.show_side(name, answers, judge)
    replies.show_receipt(trial, judge)
    st.divider()
