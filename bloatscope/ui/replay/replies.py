"""The verdict, the recorded reply, and the new replies with their differences from it marked."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from urllib.parse import urlencode

import streamlit as st

from bloatscope.providers.answers import Answer
from bloatscope.replay import summary, trials
from bloatscope.replay.comparison import cut_excerpt, mark_differences
from bloatscope.replay.judges import Judge, find_stale_values, read_recorded_answer
from bloatscope.replay.plan import Plan
from bloatscope.replay.ticket import write_ticket
from bloatscope.replay.trials import ORIGINAL, TRIMMED, Trial
from bloatscope.replay.verdict import count_replies
from bloatscope.text.verdict import Verdict
from bloatscope.text.wording import counted, money, quoted
from bloatscope.trims.context import CallContext
from bloatscope.ui import links, session
from bloatscope.ui.text import plain
from ingest.jsonio import printable

_SHOWN = 3
_LONGEST = 20_000
_STYLE = """<style>
.rp-reply { white-space: pre-wrap; overflow-wrap: anywhere; max-height: 11rem; overflow-y: auto; font-size: 0.93rem; }
.rp-reply mark { color: inherit; background: #e69f0038; text-decoration: underline #e69f00 2px; border-radius: 3px; }
.st-key-receipt pre { padding-block: 0.55rem; }
</style>"""


def show_recorded_reply(plan: Plan, judge: Judge | None) -> None:
    recorded, call = read_recorded_answer(plan.context), plan.context.call
    st.html(_STYLE)
    with st.container(border=True, gap="xxsmall"):
        faulty = judge and recorded.said and not judge.passes(recorded) and judge.spelling != "other-action"
        st.markdown("**Recorded reply** " + (_format_badge(judge, recorded, plan.context) if judge and faulty else ""))
        if recorded.said:
            _show_text(recorded.said, recorded.said)
        else:
            st.text(f"The call failed: {call.error}" if call.error else "The log does not hold it.")


def show_problems(trial: Trial) -> None:
    if found := summary.list_problems(trial):
        kept = sum(answer.error is None for answers in trial.answers.values() for answer in answers)
        rest = [f"{counted(kept, 'reply', 'replies')} finished, and will be kept."] if kept else []
        st.error("  \n".join(map(plain, [*found, *rest])), icon=":material/error:")


def show_verdict(plan: Plan, trial: Trial, judge: Judge) -> None:
    found = summary.judge_trial(plan, trial, judge)
    lines = [f"**{plain(trial.conclusion)}**"] if trial.conclusion else []
    if found.result is not Verdict.NO_REPLIES:
        opening, _, rest = found.sentence.partition(":")
        lines += [plain(found.control), f"**{plain(opening)}:**{plain(rest)}"]
    if not lines:
        return
    with st.container(key="verdict", horizontal=True, vertical_alignment="center"):
        {Verdict.BETTER: st.success, Verdict.WORSE: st.error}.get(found.result, st.info)("  \n".join(lines))
        if trial.kind == "cause" and plan.recipe.without:
            query = links.inspector_query(trial.run_id, plan.context.number, plan.recipe.without[0])
            label = "See it in the Inspector"
            st.page_link(links.page("inspector"), label=label, icon=":material/search:", query_params=query)


def show_new_replies(plan: Plan, trial: Trial, judge: Judge) -> None:
    if any(answer.error is None for answer in trial.answers.get(ORIGINAL, []) + trial.answers.get(TRIMMED, [])):
        for name, column in zip((ORIGINAL, TRIMMED), st.columns(2), strict=True):
            with column.container(border=True, gap="xxsmall", height="stretch"):
                show_side(name.capitalize(), trial.answers[name], plan, judge)


def show_side(title: str, answers: Sequence[Answer], plan: Plan, judge: Judge) -> None:
    count, groups = count_replies(answers, judge), summary.group_replies(answers)
    seconds = [answer.seconds or 0 for answer in answers if answer.error is None]
    took = f" · {sum(seconds) / len(seconds):.1f} s a reply" if seconds else ""
    failed = f" · {counted(count.errors, 'request')} failed" if count.errors else ""
    st.markdown(f"**{title}** · {count.good} of {count.judged} good :gray[:small[{took}{failed}]]")
    recorded = read_recorded_answer(plan.context).said
    more = None
    for place, (answer, times) in enumerate(groups):
        if place == _SHOWN:
            more = st.expander(f"{len(groups) - _SHOWN} more")
        with (more or st).container(gap="xxsmall"):
            cut = ":gray-badge[cut off at the token limit]" if answer.cut_short else ""
            st.markdown(f":small[{times} ×] {_format_badge(judge, answer, plan.context)} {cut}")
            _show_text(answer.said or "(empty)", recorded)


def show_receipt(context: CallContext, trial: Trial, judge: Judge) -> None:
    """Who was asked, what it cost, and the link for a ticket."""
    requests = counted(sum(map(len, trial.answers.values())) + len(trial.written), "request")
    cost = "" if trial.spent is None else f", {money(trial.spent)}"
    writing = f" {summary.describe_writing(trial)}" if trial.written and trial.kind == "replay" else ""
    query = {"saved": trial.id} | ({"judge": judge.spelling} if judge.spelling != trial.judge else {})
    address = st.context.url or "replay"
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="receipt"):
        st.code(f"{address}?{urlencode(query)}", language=None, width="content")
        with (menu := st.popover("For a ticket", icon=":material/assignment:", key="ticket", on_change="rerun")):
            if menu.open:
                text = write_ticket(context, trials.list_trials(session.store(), trial.run_id), address)
                st.code(text, language=None, wrap_lines=True, width=760)
        about = f"Saved: {requests} to {trial.endpoint}{cost}, on {trial.started_at:%Y-%m-%d at %H:%M} UTC.{writing}"
        st.caption(plain(f"{about} Marks show where a reply differs from the recorded one."))


def _format_badge(judge: Judge, answer: Answer, context: CallContext) -> str:
    if judge.passes(answer):
        return ":green-badge[✓ good]"
    stale = find_stale_values(answer, context)[:1] if judge.spelling == "no-stale-value" else []
    which = "".join(f" :gray[:small[{plain(quoted(fact.old, 60))}]]" for fact in stale)
    return f":red-badge[✕ {plain(judge.fault)}]{which}"


def _show_text(text: str, recorded: str) -> None:
    stretches = mark_differences(recorded, text)[1]
    # Marking all of a reply says nothing.
    if sum(len(part) for part, differs in stretches if not differs) < len(text) / 4:
        stretches = [(text, False)]
    parts = (
        f"<mark>{escape(part)}</mark>" if differs else escape(part)
        for part, differs in cut_excerpt(stretches, _LONGEST)
    )
    st.html(printable(f'<div class="rp-reply" tabindex="0">{"".join(parts)}</div>'))
