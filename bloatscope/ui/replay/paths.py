"""The two carried-on paths beside the recorded one, step by step."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape

import streamlit as st

from bloatscope.replay import summary
from bloatscope.replay.assembly import name_path
from bloatscope.replay.judges import Judge
from bloatscope.replay.recording import Ending, PathStep, Trajectory, name_action
from bloatscope.replay.trials import SIDES, Trial
from bloatscope.replay.verdict import count_replies
from bloatscope.text.wording import format_count, shorten
from bloatscope.ui import links, url_state
from bloatscope.ui.pager import paginate
from bloatscope.ui.replay.controls import ReplayControls
from bloatscope.ui.replay.replies import format_badge, mark_text
from bloatscope.ui.text import escape_markdown
from ingest.errors import Refusal
from ingest.jsonio import make_printable

_PAGE_STEPS, _MOST_TO_TYPE = 20, 4
_STYLE = """<style>
.rp-paths { width: 100%; table-layout: fixed; border-collapse: collapse; font-size: 0.9rem; }
.rp-paths th, .rp-paths td { text-align: left; vertical-align: top; padding: 0.45rem 0.7rem; }
.rp-paths tr { border-top: 1px solid #8884; }
.rp-paths th:first-child { width: 3.2rem; }
.rp-paths small { display: block; opacity: 0.75; overflow-wrap: anywhere; margin-top: 0.25rem; }
.rp-paths .rp-departs { box-shadow: inset 3px 0 #e69f00; }
</style>"""


def show_paths(form: ReplayControls, trial: Trial, judge: Judge) -> None:
    sides = {side: [one for one in trial.list_judged(side, judge) if isinstance(one, Trajectory)] for side in SIDES}
    first, *columns = st.columns(3)
    with first.container(border=True, gap="xxsmall", height="stretch"):
        faulty = judge.recorded_fault and judge.name != "other-action"
        st.markdown("**Recorded** " + (format_badge(judge, judge.recorded) if faulty else ""))
        st.caption(escape_markdown(summary.describe_path(judge.recorded, judge.context)))
    # Following the recording's own replies gives each of them its results.
    answered = judge.recording.follow(judge.recorded.answers).steps
    shown = [Trajectory([*answered, *judge.recorded.steps[len(answered) :]])]
    for (side, paths), column in zip(sides.items(), columns, strict=True):
        with column.container(border=True, gap="xxsmall", height="stretch", key=f"path-{side}"):
            shown.append(_show_card(trial, side, paths, judge))
    _offer_to_go_on(form, trial, [path for paths in sides.values() for path in paths])
    st.html(_STYLE)
    length = max(len(path.steps) for path in shown)
    with paginate(length, _PAGE_STEPS, parameter="steps_page") as page:
        rows = "".join(_format_row(index, shown, judge) for index in range(length)[page])
        head = "".join(f'<th scope="col">{name}</th>' for name in ("Step", "Recorded", "Original", "Trimmed"))
        st.html(make_printable(f'<table class="rp-paths" aria-label="Paths"><tr>{head}</tr>{rows}</table>'))


def _show_card(trial: Trial, side: str, paths: list[Trajectory], judge: Judge) -> Trajectory:
    """Sum a side up, and return the path that is to be shown for it."""
    count, groups = count_replies(paths, judge), summary.group_replies(paths)
    st.markdown(f"**{side.capitalize()}** · {count.good} of {format_count(count.judged, 'path')} good")
    if not groups:
        return Trajectory()
    labels = {
        number: f"Path {number}{f' ({times} alike)' if times > 1 else ''}: {summary.label_reply(path, judge)}"
        for path, times in groups
        for number in [paths.index(path) + 1]
    }
    number = next((number for number in labels if number == url_state.read_number(side)), next(iter(labels)))
    if len(labels) > 1:
        bound = url_state.bind_widget(side, number)
        st.selectbox("Path", list(labels), format_func=labels.__getitem__, label_visibility="collapsed", **bound)
    path = paths[number - 1]
    ending = path.ending.label if path.ending is Ending.FINISHED else f":orange[{path.ending.label}]"
    st.markdown(f"{format_badge(judge, path)}  \n{ending}.")
    st.caption(escape_markdown(f"{summary.describe_path(path)}. {summary.describe_departure(path, judge)}"))
    query = links.build_inspector_query(name_path(trial, side, number), judge.context.number)
    st.page_link(
        links.locate_page("inspector"), label="Open in the Inspector", icon=":material/search:", query_params=query
    )
    return path


def _format_row(index: int, shown: Sequence[Trajectory], judge: Judge) -> str:
    recorded = judge.recorded.answers[index].said if index < len(judge.recorded.steps) else ""
    cells = []
    for path in shown:
        if index >= len(path.steps):
            cells.append("<td></td>")
            continue
        step, departs = path.steps[index], path.find_departure(judge.recorded) == index + 1
        notes = [*(["Departs from the recording here."] if departs else []), *_list_notes(step)]
        notes += [f"{path.ending.label}."] if index + 1 == len(path.steps) and path is not shown[0] else []
        said = mark_text(step.answer.error or step.answer.said or "(empty)", recorded)
        small = "".join(f"<small>{escape(note)}</small>" for note in notes)
        cells.append(f'<td class="{"rp-departs" * departs}">{said}{small}</td>')
    return f'<tr><th scope="row">{index + 1}</th>{"".join(cells)}</tr>'


def _list_notes(step: PathStep) -> list[str]:
    source = "Result, typed by hand" if step.typed else "Recorded result"
    results = [f"{source}: {shorten(result.text, 200)}" for result in step.results]
    return results + [f"User: {shorten(item.text, 200)}" for item in step.heard if item.text]


def _offer_to_go_on(form: ReplayControls, trial: Trial, paths: Sequence[Trajectory]) -> None:
    waiting = {name_action(call): call for path in paths for call in path.unanswered}
    try:
        task = form.state.prepare_rest(trial, form.endpoint, dict.fromkeys(waiting, ""))
    except Refusal as refusal:
        if any(path.unanswered or path.error for path in paths):
            st.caption(escape_markdown(str(refusal)))
        return
    if not (waiting or task.expected):
        return
    with st.form("typed-results", border=bool(waiting)):
        if waiting:
            st.markdown("**The recording holds no result for this, and no tool ever runs.** Type one to go on.")
        keys = {action: f"typed-{trial.id}-{action}" for action in list(waiting)[:_MOST_TO_TYPE]}
        for action, key in keys.items():
            st.text(shorten(str(waiting[action]), 600))
            st.text_area("Result of this call", key=key, height=68, label_visibility="collapsed")

        def go_on() -> None:
            typed = {action: st.session_state[key] for action, key in keys.items() if st.session_state[key].strip()}
            form.start(form.state.prepare_rest(trial, form.endpoint, typed))

        label = form.add_price("Go on" if waiting else "Finish these paths", task)
        st.form_submit_button(
            label, on_click=go_on, disabled=not form.ready, key="go-on", icon=":material/fast_forward:"
        )
