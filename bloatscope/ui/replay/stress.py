"""Tests what breaks a good reply, and charts the results."""

from __future__ import annotations

import streamlit as st

from bloatscope.replay import stress
from bloatscope.replay.jobs import RUNNING
from bloatscope.replay.judges import Judge
from bloatscope.replay.trials import ReplayRunner, Trial
from bloatscope.text.wording import shortened
from bloatscope.ui.replay import replies
from bloatscope.ui.replay.controls import ReplayControls
from bloatscope.ui.text import plain
from bloatscope.views.palette import ACCENT

_MOST_CHOICES = 200


def show_stress(form: ReplayControls) -> None:
    plan, trial, repeats = form.plan, form.state.trial, form.limits.repeats
    if trial and trial.kind == "stress" and trial.id not in RUNNING and form.judge and trial.answers:
        _show_results(form, trial, form.judge)
    st.markdown(
        "Does a good reply survive? This sends the trimmed side with its key evidence at the start, in the middle and "
        "at the end, with an outdated fact planted, and with the question reworded."
    )
    parts = {part.position: part for part in stress.rank_evidence(plan)[:_MOST_CHOICES]}
    labels = {at: f"{part.label} #{at}: {shortened(part.block.text, 110)}" for at, part in parts.items()}
    position = st.selectbox("Key evidence", list(labels), format_func=labels.__getitem__)
    first, second = st.columns(2)
    suggestion = stress.suggest_outdated(plan, parts[position]) if position is not None else ""
    outdated = first.text_area("Outdated fact to plant", suggestion, placeholder="Leave it empty to plant none.")
    question = second.text_area("Reworded question", placeholder="Leave it empty, and the model rewords it.")
    each, requests = plan.trimmed.expected_cost, stress.MOST_VERSIONS * repeats + 1

    def work(runner: ReplayRunner) -> None:
        stress.stress_context(runner, stress.Stress(position, outdated, question), repeats)

    st.button(
        form.priced(f"Run {repeats} × each version", each and each * requests),
        key="run-stress",
        icon=":material/vital_signs:",
        disabled=not form.ready,
        on_click=form.start,
        args=("stress", form.judge, requests, work),
    )


def _show_results(form: ReplayControls, trial: Trial, judge: Judge) -> None:
    import altair as alt

    counts = stress.count_versions(trial, judge)
    st.markdown(f"**{plain(stress.conclude(counts))}**")
    rows = [
        {"version": name, "share": count.good / (count.judged or 1), "label": f"{count.good} of {count.judged}"}
        for name, count in counts.items()
    ]
    base = alt.Chart({"values": rows}).encode(
        x=alt.X(
            "share:Q", title="Good replies", axis=alt.Axis(format="%", tickCount=5), scale=alt.Scale(domain=[0, 1])
        ),
        y=alt.Y("version:N", title=None, sort=None, axis=alt.Axis(labelLimit=220)),
    )
    labels = base.mark_text(align="left", dx=5, color="gray").encode(text="label:N")
    chart = (base.mark_bar(color=ACCENT, size=18) + labels).properties(padding={"right": 50})
    st.altair_chart(chart, width=760, height=70 + 32 * len(rows))
    with st.expander("The replies, and what was changed"):
        st.text(trial.setup)
        for name, answers in trial.answers.items():
            replies.show_side(name, answers, form.plan, judge)
    replies.show_receipt(form.plan.context, trial, judge)
    st.divider()
