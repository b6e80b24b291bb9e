"""Either request as a file, and the trims as other products' settings."""

from __future__ import annotations

from collections.abc import Mapping

import streamlit as st

from bloatscope.analysis.findings import KINDS
from bloatscope.replay import export
from bloatscope.replay.plan import Plan
from bloatscope.ui import links, url_state
from bloatscope.ui.text import escape_markdown

_SIDES = {"original": "Original", "trimmed": "Trimmed"}
_SUFFIXES = {"json": "json", "curl": "sh", "python": "py"}
_LANGUAGES = {"json": "json", "curl": "bash", "python": "python"}
_MOST_TOKENS_SHOWN = 20_000


def show_exports(plan: Plan, judge: str, steps: int | None) -> None:
    request, settings = st.columns(2, gap="medium")
    with request:
        st.subheader("The request", anchor=False)
        with st.container(horizontal=True, vertical_alignment="center"):
            name, form = _choose("side", _SIDES, "trimmed"), _choose("form", export.FORMATS, "json")
            side = plan.original if name == "original" else plan.trimmed
            file_name = f"call-{plan.context.number}-{name}.{_SUFFIXES[form]}"
            st.download_button(
                "Download", lambda: export.export_request(side, form), file_name, icon=":material/download:"
            )
        if side.tokens <= _MOST_TOKENS_SHOWN:
            st.code(export.export_request(side, form), language=_LANGUAGES[form], height=420)
        else:
            st.caption("It is too long to show here. The download holds all of it.")
    with settings:
        st.subheader("The trims, in your own agent", anchor=False)
        if not plan.trims:
            st.caption("Pick a trim to get its code, and its nearest setting in Anthropic's API and in LangChain.")
        if own := export.write_own_code(plan.trims):
            st.markdown(f"**With {own.product}.** :gray[{own.remark}]")
            st.code(own.code, language="python", wrap_lines=True)
        for trim in plan.trims:
            if not (found := export.list_equivalents(plan, trim)) and trim.hindsight:
                kinds = (info for info in reversed(KINDS.values()) if (info.trim or "").partition(":")[0] == trim.NAME)
                advice = escape_markdown(next((info.advice for info in kinds), trim.SUMMARY))
                st.markdown(f"**{trim.TITLE}.** {advice} :gray[Anthropic's API and LangChain have no setting for it.]")
            for setting in found:
                st.markdown(f"**{trim.TITLE}, with {setting.product}.** :gray[{escape_markdown(setting.remark)}]")
                st.code(setting.code, language="python", wrap_lines=True)
        if plan.trims:
            label, query = "One call proves little: try it on many runs", {"trim": list(plan.recipe.trims)}
            st.page_link(links.locate_page("experiments"), label=label, icon=":material/science:", query_params=query)
        if not plan.recipe.edits:
            st.subheader("This replay, from a terminal", anchor=False)
            st.code(export.write_command(plan, judge, steps), language="bash", wrap_lines=True)


def _choose(name: str, labels: Mapping[str, str], default: str) -> str:
    chosen = url_state.read_choice(name, labels, default)
    st.segmented_control(
        name.capitalize(),
        list(labels),
        format_func=labels.__getitem__,
        required=True,
        label_visibility="collapsed",
        **url_state.bind_widget(name, chosen),
    )
    return chosen
