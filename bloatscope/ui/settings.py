"""Forms for prices, windows and thresholds. Saving one analyses the stored runs again."""

from __future__ import annotations

from typing import Any

import streamlit as st
from msgspec.structs import replace

from bloatscope.findings.thresholds import SETTINGS, Thresholds
from bloatscope.loading.storing import reanalyse
from bloatscope.settings import Settings
from bloatscope.store import Store, listing, user
from bloatscope.tokens.prices import PriceOverride, Prices
from bloatscope.wording import counted

_MILLION = 1_000_000


def prices_form(store: Store, settings: Settings) -> None:
    models = {row["model"]: row for row in listing.models(store)}
    if not models:
        st.info("Once runs are loaded, their models are listed here.")
        return
    model = st.selectbox("Model", list(models), width=420)
    own, listed = settings.prices.get(model, PriceOverride()), Prices().rates(model)
    st.caption(
        f"{counted(models[model]['calls'], 'call')}. "
        + (
            "An empty field keeps the listed figure, shown in grey."
            if listed
            else "No price is listed: give input and output."
        )
    )
    with st.form(f"prices-{model}", border=False):
        columns, figures = st.columns(4), dict[str, Any]()
        for column, (name, label) in zip(
            columns, {"input": "Input", "cached": "Cached input", "output": "Output"}.items(), strict=False
        ):
            figures[name] = column.number_input(
                f"{label}, $ a million tokens",
                0.0,
                value=getattr(own, name),
                format="%g",
                placeholder=f"{getattr(listed, name) * _MILLION:g}" if listed else "Unknown",
            )
        window = Prices().window(model)
        figures["window"] = columns[-1].number_input(
            "Window, tokens", 1, value=own.window, placeholder=f"{window:,}" if window else "Unknown"
        )
        if st.form_submit_button("Save the price"):
            prices = settings.prices | {model: replace(own, **figures)}
            _save(store, replace(settings, prices={name: p for name, p in prices.items() if p != PriceOverride()}))


def thresholds_form(store: Store, settings: Settings) -> None:
    with st.form("thresholds", border=False):
        grid, values = st.grid(4, min_column_width=220), dict[str, Any]()
        for name, setting in SETTINGS.items():
            unit, current = 100 if setting.share else 1, getattr(settings.thresholds, name)
            typed = grid.number_input(
                f"{setting.title}{', %' if setting.share else ''}",
                *(round(figure * unit) for figure in (setting.low, setting.high, current)),
                key=f"threshold-{name}-{current}",
                help=f"{setting.help} Default: {round(setting.default * unit):,}.",
            )
            values[name] = typed / unit if setting.share else typed
        with st.container(horizontal=True):
            saved, reset = st.form_submit_button("Save the thresholds"), st.form_submit_button("Use the defaults")
        if saved or reset:
            _save(store, replace(settings, thresholds=Thresholds() if reset else Thresholds(**values)))


def _save(store: Store, settings: Settings) -> None:
    user.save_settings(store, settings)
    bar = st.progress(0.0)

    def progress(done: int, runs: int) -> None:
        bar.progress(done / runs, f"Analysed {done:,} of {counted(runs, 'run')} again")

    changed = len(reanalyse(store, progress=progress).updated)
    st.session_state["settings-saved"] = f"Saved. The figures of {counted(changed, 'run')} changed."
    st.rerun()
