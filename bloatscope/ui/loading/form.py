"""Asks what to load, and loads it."""

from __future__ import annotations

from pathlib import Path

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from bloatscope.loading.loader import LoadReport, load
from bloatscope.paths import expand_path
from bloatscope.store import Store
from bloatscope.ui.access import visitors_are_remote
from bloatscope.ui.text import escape_markdown
from ingest.errors import Refusal
from ingest.files import TraceFile
from ingest.options import Options, read_tools_file


def show_load_form(store: Store) -> LoadReport | None:
    """Draw the form, and return the report of the load that has just ended, if any."""
    # What was given for one load must not go into the next, so a load ends with a new form. A refusal keeps it.
    loads = st.session_state.setdefault("loads", 0)
    # Masks do carry over, since forgetting one stores a secret.
    pattern, redact = st.session_state.get("load-masks", ("", False))
    with st.form(f"load-{loads}", border=False):
        uploads = st.file_uploader("Trace files or archives", accept_multiple_files=True)
        typed = ""
        if not visitors_are_remote():
            typed = st.text_input("Or a file or folder on this machine", placeholder="~/.claude/projects")
        with st.expander("Add what the logs leave out, or mask secrets"):
            left, right = st.columns(2)
            tools = left.file_uploader("Tool schemas", help="JSON, for a log that does not record its tools.")
            labels = right.file_uploader(
                "Outcomes and tags",
                help="CSV or JSONL with a `run` or a `file` column. On its own, it labels the runs already loaded.",
            )
            model = left.text_input("Model", placeholder="Where the log names none")
            tags = right.text_input("Tags for every run", placeholder="version=2, team=support")
            retrieval = left.text_input("Retrieval tools", placeholder="Names of the tools that return documents")
            pattern = right.text_input("Also mask whatever matches", pattern, placeholder="A regular expression")
            redact = right.checkbox("Mask API keys before anything is stored", redact)
        if not st.form_submit_button("Load", type="primary"):
            report: LoadReport | None = st.session_state.pop("load-report", None)
            return report

    # A path copied from a file manager often comes in quotes.
    path = typed.strip().strip("\"'")
    sources: list[Path | TraceFile] = [read_upload(upload) for upload in uploads]
    sources += [expand_path(path)] if path else []
    if not (sources or labels):
        raise Refusal("Choose a file to load first.")
    options = Options(
        tools=read_tools_file(read_upload(tools)) if tools else (),
        model=model.strip() or None,
        tags=_parse_tags(tags),
        retrieval_tools=tuple(retrieval.replace(",", " ").split()),
        redact=redact,
        redact_patterns=(pattern,) if pattern else (),
    )
    bar = st.progress(0.0, "Reading")

    def progress(share: float, name: str) -> None:
        bar.progress(share, f"Reading {escape_markdown(Path(name).name)}")

    # The app finishes the language pass in the background.
    report = load(store, sources, options, progress, labels=read_upload(labels) if labels else None, quick=True)
    st.session_state.update({"loads": loads + 1, "load-report": report, "load-masks": (pattern, redact)})
    return st.rerun()


def read_upload(upload: UploadedFile) -> TraceFile:
    return TraceFile.of(upload.name, upload.getvalue())


def _parse_tags(text: str) -> dict[str, str]:
    pairs = [item.partition("=") for item in text.split(",") if item.strip()]
    for name, sign, _ in pairs:
        if not (sign and name.strip()):
            raise Refusal(f"The tag {name.strip()!r} needs a name and a value, as in version=2.")
    return {name.strip(): value.strip() for name, _, value in pairs}
