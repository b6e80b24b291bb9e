"""Tables and forms for prices, windows and thresholds. Saving one analyses the stored runs again."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import streamlit as st
from msgspec.structs import replace

from bloatscope.analysis.findings.thresholds import SETTINGS, ThresholdField, Thresholds
from bloatscope.loading.refreshing import refresh_runs
from bloatscope.loading.repricing import set_price
from bloatscope.store import Store, user
from bloatscope.text.wording import format_count, format_percent, quote_text
from bloatscope.tokens.prices import LARGEST_FIGURE, MILLION, Prices
from bloatscope.ui import url_state
from bloatscope.ui.text import escape_markdown
from ingest import fields
from ingest.errors import Refusal
from ingest.jsonio import JsonObject

_PRICES = {"input": "Input", "cached": "Cached input", "output": "Output"}
_NAMES = _PRICES | {"window": "Window"}
_SAVED = "settings-saved"


def show_prices(models: list[JsonObject]) -> None:
    lacks = {"input": "No price is known for {}, so no cost is shown.", "window": "No window is known for {}."}
    unknown = {key: sum(row[key] is None for row in models) for key in lacks}
    if notes := [lacks[key].format(format_count(count, "model")) for key, count in unknown.items() if count]:
        st.markdown(" ".join(notes))
    st.caption("Prices are today's, in US dollars a million tokens. A stored call is priced as of its own date.")
    table = [
        {
            "Model": escape_markdown(row["model"]),
            "Calls": f"{row['calls']:,}",
            **{label: escape_markdown(_format_dollars(row[key])) for key, label in _PRICES.items()},
            "Window, tokens": f"{row['window']:,}" if row["window"] else "Unknown",
            "Your own figures": ", ".join(_NAMES[key] for key in row["yours"]),
        }
        for row in models
    ]
    st.table(table, border="horizontal", hide_index=True, height=400 if len(table) > 10 else "content")


def _format_dollars(price: float | None) -> str:
    if price is None:
        return "Unknown"
    return f"${price:,.2f}" if round(price, 2) == price else f"${price:g}"


def show_prices_form(store: Store, models: list[JsonObject]) -> None:
    names = [row["model"] for row in models]
    chosen = url_state.read_choice("model", names)
    model = st.selectbox("Set figures for", names, width=420, **url_state.bind_widget("model", chosen))
    own, listed, window = (
        Prices(user.read_settings(store).prices).own(model),
        Prices().rates(model),
        Prices().window(model),
    )
    st.caption(
        "An empty field keeps the listed figure, shown in grey."
        if listed
        else "No price is listed: give both input and output, or 0 for a model that you run yourself."
    )
    with st.form(f"prices-{model}", border=False):
        # A number field would drop the comma of 1,2 and read 12.
        grid, typed = st.grid(4, min_column_width=220), dict[str, str]()
        for name, label in _PRICES.items():
            unlisted, price = "Same as input" if name == "cached" else "Unknown", getattr(own, name)
            typed[name] = grid.text_input(
                f"{label}, $ a million tokens",
                "" if price is None else f"{price:.10g}",
                placeholder=f"{getattr(listed, name) * MILLION:g}" if listed else unlisted,
                key=f"{name}-{model}-{own}",
            )
        own_window = grid.number_input(
            "Window, tokens",
            1,
            LARGEST_FIGURE,
            own.window,
            placeholder=f"{window:,}" if window else "Unknown",
            key=f"window-{model}-{own}",
        )
        with st.container(horizontal=True):
            saved = st.form_submit_button("Save the figures", type="primary")
            reset = any(getattr(own, name) is not None for name in _NAMES) and st.form_submit_button("Forget mine")
        try:
            figures = _read_prices(typed, is_listed=bool(listed)) | {"window": own_window} if saved else {}
        except Refusal as refusal:
            st.error(escape_markdown(f"Nothing was saved: {refusal}"))
            saved = False
        if saved or reset:
            changed = set_price(store, model, {} if reset else figures, reset=True, progress=_start_progress())
            # Priced models move down the list, and the choice should not jump to another.
            url_state.go(model=model)
            _finish("prices", changed)
    _confirm("prices")


def _read_prices(typed: dict[str, str], *, is_listed: bool) -> dict[str, Any]:
    """Read prices with a decimal point or comma, and refuse one such as 1,200, which could have either meaning."""
    prices = dict[str, Any].fromkeys(typed)
    for name, text in typed.items():
        if not (digits := text.strip().strip("$ ")):
            continue
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", digits):
            raise Refusal(f"write {digits} as {digits.replace(',', '.')} or as {digits.replace(',', '')}.")
        prices[name] = price = fields.read_number(digits.replace(",", "."))
        if price is None or not 0 <= price <= LARGEST_FIGURE:
            raise Refusal(f"{quote_text(text)} is not a price, such as 1.25.")
    if not is_listed and (prices["input"] is None) != (prices["output"] is None):
        raise Refusal("a cost needs both an input and an output price.")
    return prices


def show_thresholds(thresholds: Thresholds) -> None:
    rows = [
        {
            "Threshold": setting.title,
            "Value": _format_value(setting, getattr(thresholds, name)),
            "Meaning": setting.help,
        }
        for name, setting in SETTINGS.items()
    ]
    st.table(rows, hide_index=True)


def show_thresholds_form(store: Store, thresholds: Thresholds) -> None:
    with st.form("thresholds", border=False):
        grid, values = st.grid(3, min_column_width=260), dict[str, Any]()
        for name, setting in SETTINGS.items():
            scale, current, cell = 100 if setting.share else 1, getattr(thresholds, name), grid.container(gap="xsmall")
            typed = cell.number_input(
                f"{setting.title}, {'%' if setting.share else name.rpartition('_')[2]}",
                min_value=round(setting.low * scale),
                max_value=round(setting.high * scale),
                value=round(current * scale),
                key=f"threshold-{name}-{current}",
            )
            cell.caption(f"{setting.help} Default: {_format_value(setting, setting.default)}.")
            # A share that was set more finely than the form shows is kept, unless it was changed.
            values[name] = current if typed == round(current * scale) else typed / scale if setting.share else typed
        with st.container(horizontal=True):
            saved = st.form_submit_button("Save the thresholds", type="primary")
            reset = st.form_submit_button("Use the defaults")
        if saved or reset:
            wanted = Thresholds() if reset else Thresholds(**values)
            user.save_settings(store, replace(user.read_settings(store), thresholds=wanted))
            _finish("thresholds", len(refresh_runs(store, progress=_start_progress())))
    _confirm("thresholds")


def _format_value(setting: ThresholdField, value: float) -> str:
    return format_percent(value) if setting.share else f"{value:,}"


def _start_progress() -> Callable[[int, int], None]:
    bar = st.progress(0.0, "Analysing the stored runs again")

    def show(done: int, runs: int) -> None:
        bar.progress(done / runs, f"Analysed {done:,} of {format_count(runs, 'run')} again")

    return show


def _finish(form: str, changed: int) -> None:
    st.session_state[f"{_SAVED}-{form}"] = f"Saved. The figures of {format_count(changed, 'run')} changed."
    st.rerun()


def _confirm(form: str) -> None:
    if message := st.session_state.pop(f"{_SAVED}-{form}", None):
        st.success(message, icon=":material/check:")
