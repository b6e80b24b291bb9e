"""What can be said before anything is sent: the saving, the warnings and the price of finding out."""

from __future__ import annotations

import streamlit as st

from bloatscope.replay import cause, summary, trials
from bloatscope.text.wording import money
from bloatscope.trims.guards import GUARD_KINDS
from bloatscope.ui.replay.controls import ReplayControls
from bloatscope.ui.text import plain


def outlook(lab: ReplayControls) -> None:
    plan, trial = lab.plan, lab.choice.trial
    searched = trial and trial.kind == "cause"
    if searched:
        st.markdown("**Search for the cause.** The trimmed side lacks only the blocks that the search picked out.")
    elif not plan.differs:
        tried = plan.recipe.trims and "The chosen trims change nothing in this call."
        advice = "Pick a trim or switch a block off below. Run it as it is to see whether the reply reproduces."
        st.markdown(f"**{tried or 'Both sides are the same.'}** {advice}")
    else:
        st.markdown(f"**{plain(summary.saving(plan))}**")
    # Removing what the reply drew on is a search's whole purpose.
    if guards := [guard for guard in plan.guards if not (searched and guard.kind == "evidence")]:
        st.warning("  \n".join(plain(guard.detail) for guard in guards), icon=":material/warning:")
    if remarks := [warning for warning in plan.warnings if warning.kind not in GUARD_KINDS]:
        st.caption("  \n".join(f":material/info: {plain(remark.detail)}" for remark in remarks))


def run_button(lab: ReplayControls) -> None:
    plan, repeats = lab.plan, lab.limits.repeats
    cost, requests = trials.replay_cost(plan, repeats), 2 * repeats + len(plan.prompts.wanted)
    st.button(
        lab.priced(f"Run {repeats} × each side", cost),
        key="run-replay",
        type="primary",
        icon=":material/play_arrow:",
        disabled=not lab.ready,
        on_click=lab.start,
        args=("replay", lab.judge, requests, lambda bench: bench.replay(repeats)),
    )


def cause_button(lab: ReplayControls) -> None:
    judge = lab.judge and cause.judge_for_cause(lab.judge, lab.plan.context)
    each, budget = lab.plan.original.expected_cost, lab.limits.budget
    st.button(
        lab.priced("Find the cause", each and each * budget, "up to"),
        key="find-cause",
        icon=":material/troubleshoot:",
        help=f"Searches the original input, suspects first and in at most {budget} calls, for the fewest blocks whose "
        f"removal ends the bad reply. Confirms them on {cause.CONFIRMING_REPEATS} fresh replies a side.",
        disabled=not lab.ready,
        on_click=lab.start,
        args=("cause", judge, budget, lambda bench: cause.find_cause(bench, judge, budget) if judge else None),
    )


def run_advice(lab: ReplayControls) -> None:
    cost = trials.replay_cost(lab.plan, lab.limits.repeats)
    if not lab.plan.endpoint:
        st.caption(
            "No model is connected, so there are no new replies. Connect OpenAI, Anthropic, your own server "
            "(Ollama, vLLM, llama.cpp) or a local model. Nothing is sent until you press Run, and tools never run."
        )
    elif not lab.judge:
        st.caption("Finish saying what a good reply is, then run.")
    elif cost is None:
        st.caption("This model's price is unknown, so the spending cap cannot hold.")
    elif cost > lab.limits.cap:
        st.caption(plain(f"It will stop at your spending cap of {money(lab.limits.cap)}. Raise that under Limits."))
