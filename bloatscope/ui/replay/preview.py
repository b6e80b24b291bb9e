"""What can be said before anything is sent: the saving, the warnings and the price of finding out."""

from __future__ import annotations

import streamlit as st

from bloatscope.replay import cause, summary, trials
from bloatscope.text.wording import money
from bloatscope.trims.guards import GUARD_KINDS
from bloatscope.ui.replay.controls import ReplayControls
from bloatscope.ui.text import plain


def show_preview(form: ReplayControls) -> None:
    plan, trial = form.plan, form.state.trial
    searched = trial and trial.kind == "cause"
    if searched:
        st.markdown("**Search for the cause.** The trimmed side lacks only the blocks that the search picked out.")
    elif not plan.differs:
        tried = plan.recipe.trims and "The chosen trims change nothing in this call."
        advice = "Pick a trim or switch a block off below. Run it as it is to see whether the reply reproduces."
        st.markdown(f"**{tried or 'Both sides are the same.'}** {advice}")
    else:
        st.markdown(f"**{plain(summary.describe_saving(plan))}**")
    # Removing what the reply drew on is a search's whole purpose.
    if guards := [guard for guard in plan.guards if not (searched and guard.kind == "evidence")]:
        st.warning("  \n".join(plain(guard.detail) for guard in guards), icon=":material/warning:")
    if remarks := [warning for warning in plan.warnings if warning.kind not in GUARD_KINDS]:
        st.caption("  \n".join(f":material/info: {plain(remark.detail)}" for remark in remarks))


def show_run_button(form: ReplayControls) -> None:
    plan, repeats = form.plan, form.limits.repeats
    cost, requests = trials.replay_cost(plan, repeats), 2 * repeats + len(plan.prompts.wanted)
    st.button(
        form.priced(f"Run {repeats} × each side", cost),
        key="run-replay",
        type="primary",
        icon=":material/play_arrow:",
        disabled=not form.ready,
        on_click=form.start,
        args=("replay", form.judge, requests, lambda runner: runner.replay(repeats)),
    )


def show_cause_button(form: ReplayControls) -> None:
    judge = form.judge and cause.choose_cause_judge(form.judge, form.plan.context)
    each, budget = form.plan.original.expected_cost, form.limits.budget
    st.button(
        form.priced("Find the cause", each and each * budget, "up to"),
        key="find-cause",
        icon=":material/troubleshoot:",
        help=f"Searches the original input, suspects first and in at most {budget} calls, for the fewest blocks whose "
        f"removal ends the bad reply. Confirms them on {cause.CONFIRMING_REPEATS} fresh replies a side.",
        disabled=not form.ready,
        on_click=form.start,
        args=("cause", judge, budget, lambda runner: cause.find_cause(runner, judge, budget) if judge else None),
    )


def show_advice(form: ReplayControls) -> None:
    cost = trials.replay_cost(form.plan, form.limits.repeats)
    if not form.plan.endpoint:
        st.caption(
            "No model is connected, so there are no new replies. Connect OpenAI, Anthropic, your own server "
            "(Ollama, vLLM, llama.cpp) or a local model. Nothing is sent until you press Run, and tools never run."
        )
    elif not form.judge:
        st.caption("Finish saying what a good reply is, then run.")
    elif cost is None:
        st.caption("This model's price is unknown, so the spending cap cannot hold.")
    elif cost > form.limits.cap:
        st.caption(plain(f"It will stop at your spending cap of {money(form.limits.cap)}. Raise that under Limits."))
