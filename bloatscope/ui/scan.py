"""The Inspector's "Scan with a model"."""

from __future__ import annotations

import streamlit as st

from bloatscope.analysis.pipeline import Analysis
from bloatscope.providers.endpoints import Endpoint
from bloatscope.scan import DEFAULT_CAP, Scanner, describe_scan, load_scan, remove_scan
from bloatscope.store import Store
from bloatscope.text.wording import money
from bloatscope.ui.endpoint_menu import choose_endpoint
from bloatscope.ui.text import plain
from ingest.errors import Refusal

_PURPOSE = (
    "Rules miss some corrections, and cannot tell when two instructions conflict. A model can look for both. "
    "A result is kept only if its quotes are in the trace word for word, and is marked as model-found."
)


def scan_panel(store: Store, analysis: Analysis) -> None:
    run = analysis.run
    earlier = load_scan(store, run.id)
    with st.container(border=True, gap="xsmall"):
        st.markdown("**Scan with a model**")
        if earlier:
            st.markdown(plain(describe_scan(earlier, analysis)))
            if earlier.problems:
                st.warning(plain(" ".join(earlier.problems)))
        else:
            st.caption(_PURPOSE)
        with st.container(horizontal=True, vertical_alignment="center"):
            endpoint = choose_endpoint(next((call.model for call in run.calls if call.model), None), key="scan")
            asked = st.button("Scan again" if earlier else "Scan this run", "scan-run", disabled=endpoint is None)
            if earlier:
                st.button("Remove the scan", "scan-remove", on_click=remove_scan, args=(store, run.id), type="tertiary")
        if endpoint:
            _offer(store, analysis, endpoint, asked=asked)


def _offer(store: Store, analysis: Analysis, endpoint: Endpoint, *, asked: bool) -> None:
    scanner = Scanner(analysis, endpoint)
    cap = "" if scanner.cost is None or scanner.cost < DEFAULT_CAP / 2 else f" It stops at {money(DEFAULT_CAP)}."
    st.caption(plain(scanner.forecast + cap))
    if asked:
        bar = st.progress(0.0, plain(f"Asking {endpoint.label}…"))
        try:
            scanner.run(store, progress=lambda share: bar.progress(share, plain(f"Asking {endpoint.label}…")))
        except Refusal as refusal:
            bar.error(plain(str(refusal)))
        else:
            st.rerun()
