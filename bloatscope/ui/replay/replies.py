"""The verdict, the recorded reply, and the new replies with their differences from it marked."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape

import streamlit as st

from bloatscope.providers.answers import Answer
from bloatscope.replay import summary, trials
from bloatscope.replay.cause import state_conclusion
from bloatscope.replay.judges import Judge, Judged, read_recorded_answer
from bloatscope.replay.stale_values import STALE, find_stale_values
from bloatscope.replay.ticket import link_trial, write_ticket
from bloatscope.replay.trials import SIDES, Trial
from bloatscope.replay.verdict import compares_nothing, count_replies
from bloatscope.text.differences import cut_excerpt, mark_differences
from bloatscope.text.verdict import Verdict
from bloatscope.text.wording import format_count, quote_text
from bloatscope.trims.context import CallContext
from bloatscope.ui import links, session
from bloatscope.ui.replay.controls import ReplayControls
from bloatscope.ui.text import escape_markdown
from ingest.jsonio import make_printable

_BOXES = {Verdict.BETTER: st.success, Verdict.WORSE: st.error, Verdict.SERVER_TRUNCATED: st.warning}
_SHOWN = 3
_LONGEST = 20_000
_STYLE = """<style>
.rp-reply { white-space: pre-wrap; overflow-wrap: anywhere; max-height: 11rem; overflow-y: auto; font-size: 0.93rem; }
.rp-reply mark { color: inherit; background: #e69f0038; text-decoration: underline #e69f00 2px; border-radius: 3px; }
.st-key-receipt pre { padding-block: 0.55rem; }
</style>"""


def show_recorded_reply(context: CallContext, judge: Judge | None) -> None:
    recorded, call = read_recorded_answer(context), context.call
    st.html(_STYLE)
    with st.container(border=True, gap="xxsmall"):
        faulty = judge and judge.recorded_fault and judge.name != "other-action" and judge.recording.steps == 1
        st.markdown("**Recorded reply** " + (format_badge(judge, recorded) if judge and faulty else ""))
        if recorded.said:
            st.html(mark_text(recorded.said, recorded.said))
        else:
            st.text(f"The call failed: {call.error}" if call.error else "The log does not hold it.")


def show_problems(trial: Trial) -> None:
    if found := summary.list_problems(trial):
        kept = sum(answer.error is None for answer in trial.replies)
        rest = [f"{format_count(kept, 'reply', 'replies')} finished, and will be kept."] if kept else []
        st.error("  \n".join(map(escape_markdown, [*found, *rest])), icon=":material/error:")


def offer_rulings(form: ReplayControls, trial: Trial) -> None:
    """Offer to have the judging model read the replies that it has not yet ruled on."""
    if (
        form.judge
        and form.judge.name == "model"
        and (task := form.state.prepare_rulings(trial, form.endpoint)).expected
    ):
        label = f"Have the model judge {format_count(len(task.expected), 'different reply', 'different replies')}"
        form.show_button(label, task, "ask-judge", "gavel")


def show_verdict(trial: Trial, judge: Judge) -> None:
    found = summary.judge_trial(trial, judge)
    lines = [f"**{escape_markdown(state_conclusion(trial, judge))}**"] if trial.conclusion else []
    if summary.has_sides(trial) and any(answer.error is None for answer in trial.replies):
        opening, _, rest = found.sentence.partition(":")
        lines += filter(
            None, [escape_markdown(found.control), f"**{escape_markdown(opening)}:**{escape_markdown(rest)}"]
        )
    if not lines:
        return
    st.html(_STYLE)
    with st.container(key="verdict", horizontal=True, vertical_alignment="center"):
        _BOXES.get(found.result, st.info)("  \n".join(lines))
        if trial.kind == "cause" and (without := trial.find_recipe(judge.context).without):
            query = links.build_inspector_query(trial.run_id, judge.context.number, without[0])
            label = "See it in the Inspector"
            st.page_link(links.locate_page("inspector"), label=label, icon=":material/search:", query_params=query)


def show_new_replies(trial: Trial, judge: Judge) -> None:
    if any(answer.error is None for side in SIDES for answer in trial.answers.get(side, [])):
        for name, column in zip(SIDES, st.columns(2), strict=True):
            with column.container(border=True, gap="xxsmall", height="stretch"):
                show_side(name.capitalize(), trial.answers[name], judge)


def show_side(title: str, answers: Sequence[Answer], judge: Judge) -> None:
    count, groups = count_replies(answers, judge), summary.group_replies(answers)
    seconds = [answer.seconds or 0 for answer in answers if answer.error is None]
    took = f" · {sum(seconds) / len(seconds):.1f} s a reply" if seconds else ""
    failed = f" · {format_count(len(answers) - len(seconds), 'request')} failed" if len(seconds) < len(answers) else ""
    good = f"{count.good} of {count.judged} good" if count.judged else "nothing judged"
    good = "not compared" if compares_nothing(answers, judge) and not count.faults.keys() - {judge.fault} else good
    st.markdown(f"**{title}** · {good} :gray[:small[{took}{failed}]]")
    more = None
    for place, (answer, times) in enumerate(groups):
        if place == _SHOWN:
            more = st.expander(f"{len(groups) - _SHOWN} more")
        with (more or st).container(gap="xxsmall"):
            st.markdown(f":small[{times} ×] {format_badge(judge, answer)}")
            st.html(mark_text(answer.said or "(empty)", judge.recorded.said))


def show_receipt(trial: Trial, judge: Judge) -> None:
    """Show who was asked, what it cost, and the link for a ticket."""
    writing = f" {summary.describe_writing(trial)}" if trial.written and trial.kind == "replay" else ""
    address = st.context.url or "replay"
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="receipt"):
        st.code(link_trial(address, trial, judge.spelling), language=None, width="content")
        with (menu := st.popover("For a ticket", icon=":material/assignment:", key="ticket", on_change="rerun")):
            if menu.open:
                saved = trials.list_trials(session.get_store(), trial.run_id)
                text = write_ticket(judge.context, trial, judge.spelling, saved, address)
                st.code(text, language=None, wrap_lines=True, width=760)
        about = f"Sent to {trial.endpoint} on {trial.started_at:%Y-%m-%d at %H:%M} UTC: {trial.sent}.{writing}"
        st.caption(escape_markdown(f"{about} Marks show where a reply differs from the recorded one."))


def format_badge(judge: Judge, judged: Judged) -> str:
    label = summary.label_reply(judged, judge)
    if label in (summary.NOT_JUDGED, summary.NOT_COMPARED):
        return f":gray-badge[{label}]"
    if judge.passes(judged):
        return ":green-badge[✓ good]"
    steps = judge.list_steps(judged) if label == STALE else []
    stale = [fact for step in steps for fact in find_stale_values(step, judge.context)]
    which = "".join(f" :gray[:small[{escape_markdown(quote_text(fact.old, 60))}]]" for fact in stale[:1])
    return f":red-badge[✕ {escape_markdown(label)}]{which}"


def mark_text(text: str, recorded: str) -> str:
    """Write a reply as HTML, with what differs from the recorded one marked."""
    stretches = mark_differences(recorded, text)[1]
    # Marking all of a reply says nothing.
    if sum(len(part) for part, differs in stretches if not differs) < len(text) / 4:
        stretches = [(text, False)]
    excerpt = cut_excerpt(stretches, _LONGEST)
    parts = (f"<mark>{escape(part)}</mark>" if differs else escape(part) for part, differs in excerpt)
    # A comma that two addresses share does not make two differences of one.
    marked = "".join(parts).replace("</mark>, <mark>", ", ")
    return make_printable(f'<div class="rp-reply" tabindex="0">{marked}</div>')
