"""What can be said before anything is sent: the saving, the warnings and the price of finding out."""

from __future__ import annotations

import streamlit as st

from bloatscope.replay import summary, trials
from bloatscope.replay.guards import GUARD_KINDS
from bloatscope.replay.plan import Plan
from bloatscope.ui.replay.controls import Lab
from bloatscope.ui.text import plain
from bloatscope.wording import money


def outlook(plan: Plan) -> None:
    if not plan.differs:
        tried = plan.recipe.trims and "The chosen trims change nothing in this call."
        advice = "Pick a trim or switch a block off below. Run it as it is to see whether the reply reproduces."
        st.markdown(f"**{tried or 'Both sides are the same.'}** {advice}")
    else:
        st.markdown(f"**{plain(summary.saving(plan))}**")
    if plan.guards:
        st.warning("  \n".join(plain(guard.detail) for guard in plan.guards), icon=":material/warning:")
    if remarks := [warning for warning in plan.warnings if warning.kind not in GUARD_KINDS]:
        st.caption("  \n".join(f":material/info: {plain(remark.detail)}" for remark in remarks))


def run_button(lab: Lab) -> None:
    plan, repeats = lab.plan, lab.limits.repeats
    cost, requests = trials.replay_cost(plan, repeats), 2 * repeats + len(plan.desk.wanted)
    st.button(
        lab.priced(f"Run {repeats} × each side", cost),
        key="run-replay",
        type="primary",
        icon=":material/play_arrow:",
        disabled=not lab.ready,
        on_click=lab.start,
        args=("replay", lab.judge, requests, lambda bench: bench.replay(repeats)),
    )


def run_advice(lab: Lab) -> None:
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
