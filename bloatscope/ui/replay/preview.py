"""What can be said before anything is sent: the saving, the warnings and the price of finding out."""

from __future__ import annotations

import streamlit as st

from bloatscope.replay import cause, summary
from bloatscope.trims.guards import GUARD_KINDS
from bloatscope.ui.replay.controls import ReplayControls
from bloatscope.ui.sending import warn_of_cap
from bloatscope.ui.text import escape_markdown


def show_preview(form: ReplayControls) -> None:
    plan, trial = form.shown, form.state.trial
    searched = trial and trial.kind == "cause"
    if searched:
        st.markdown("**Search for the cause.** The trimmed side lacks only the blocks that the search picked out.")
    elif not plan.differs:
        tried = plan.recipe.trims and "The chosen trims change nothing in this call."
        advice = "Pick a trim or switch a block off below. Run it as it is to see whether the reply reproduces."
        st.markdown(f"**{tried or 'Both sides are the same.'}** {advice}")
    else:
        st.markdown(f"**{escape_markdown(summary.describe_saving(plan))}**")
    # Removing what the reply drew on is a search's whole purpose.
    guards = [one for one in plan.warnings if one.kind in GUARD_KINDS and not (searched and one.kind == "evidence")]
    if guards:
        st.warning("  \n".join(escape_markdown(guard.detail) for guard in guards), icon=":material/warning:")
    remarks = [warning.detail for warning in plan.warnings if warning.kind not in GUARD_KINDS]
    if trial and form.endpoint and form.endpoint.label != trial.endpoint:
        fresh = (one for one in form.plan.warnings if one not in plan.warnings and one.kind != "needs-model")
        remarks += [f"If you run it on {form.endpoint.label}: {warning.detail}" for warning in fresh]
    if remarks:
        st.caption("  \n".join(f":material/info: {escape_markdown(remark)}" for remark in remarks))


def show_buttons(form: ReplayControls) -> None:
    repeats, budget, steps = form.limits.repeats, form.limits.budget, form.limits.steps
    run = form.state.begin(1).prepare_replay(form.plan, repeats)
    form.show_button(f"Run {repeats} × each side", run, "run-replay", "play_arrow", primary=True)
    further = form.state.begin(steps)
    form.show_button(
        "Carry on",
        further.prepare_replay(further.keep_plan(form.endpoint), repeats),
        "carry-on",
        "fast_forward",
        f"Continues both sides {f'for {steps} steps' if steps else 'to the end of the run'}, {repeats} × each, with "
        "the trim applied at every step. The recording answers the tools and speaks for the user.",
    )
    form.show_button(
        "Find the cause",
        form.state.begin(1).prepare_search(form.endpoint, budget),
        "find-cause",
        "troubleshoot",
        f"Searches the original input, suspects first and in at most {budget} calls, for the fewest blocks whose "
        f"removal ends the bad reply. Confirms them on {cause.CONFIRMING_REPEATS} fresh replies a side.",
    )


def show_advice(form: ReplayControls) -> None:
    if not form.endpoint:
        st.caption(
            "No model is connected, so there are no new replies. Connect OpenAI, Anthropic, Gemini, your own server "
            "(Ollama, vLLM, llama.cpp) or a local model. Nothing is sent until you press Run, and tools never run."
        )
    elif not form.judge:
        st.caption("Finish saying what a good reply is, then run.")
    else:
        task = form.state.prepare_replay(form.plan, form.limits.repeats)
        warn_of_cap(task.make_sender(form.limits.cap), task.expected)
