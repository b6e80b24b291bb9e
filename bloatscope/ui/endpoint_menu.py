"""Lets the user choose a model to ask. The choice lasts for the visit, on every page, and is never in a URL."""

from __future__ import annotations

from contextlib import suppress

import streamlit as st

from bloatscope.providers import endpoints, local
from bloatscope.providers.endpoints import Endpoint, Provider
from bloatscope.ui.access import visitors_are_remote
from bloatscope.ui.text import escape_markdown
from bloatscope.ui.ticker import repeat_fragment
from ingest.errors import Refusal

_LOCAL = "Local model"
_PROVIDERS = {provider.label: provider for provider in Provider}
_EXAMPLES = {
    Provider.GEMINI: "gemini-2.5-flash",
    Provider.OPENAI: "gpt-4.1",
    Provider.ANTHROPIC: "claude-sonnet-4-5",
    Provider.COMPATIBLE: "qwen3:8b",
}


def choose_endpoint(recorded_model: str | None = None, key: str = "endpoint") -> Endpoint | None:
    """Show a button that names the model and opens the menu. Return None until one is connected."""
    memory: dict[str, str] = st.session_state.setdefault("endpoint_memory", {})
    for name in [name for name in st.session_state if str(name).startswith(f"{key}:")]:
        memory[str(name).partition(":")[2]] = st.session_state[name]
    values = _guess_defaults(recorded_model) | memory
    endpoint, problem = None, ""
    try:
        endpoint = _connect(values)
    except Refusal as refusal:
        problem = str(refusal)
    label = escape_markdown(endpoint.label) if endpoint else "Connect a model"
    with st.popover(label, icon=":material/power:", type="secondary" if endpoint else "primary", key=f"{key}-menu"):
        _show_fields(values, key)
        if problem:
            st.caption(escape_markdown(problem))
    return endpoint


def _list_choices() -> list[str]:
    return [*_PROVIDERS] if visitors_are_remote() else [*_PROVIDERS, _LOCAL]


def _guess_defaults(recorded_model: str | None) -> dict[str, str]:
    home = endpoints.find_provider(recorded_model)
    values = {"url": endpoints.read_configured_url(), "local": local.SERVER.model or local.DEFAULT_MODEL}
    for provider in Provider:
        values |= {f"{provider}-model": home[1] if home and home[0] is provider else "", f"{provider}-key": ""}
    if values["url"]:
        return values | {"where": Provider.COMPATIBLE.label, f"{Provider.COMPATIBLE}-model": recorded_model or ""}
    if local.SERVER.started and _LOCAL in _list_choices():
        return values | {"where": _LOCAL}
    keyed = [provider for provider in Provider if provider is not Provider.COMPATIBLE and provider.has_key]
    first = home[0] if home and (home[0] in keyed or not keyed) else next(iter(keyed), Provider.COMPATIBLE)
    return values | {"where": first.label}


def _connect(values: dict[str, str]) -> Endpoint | None:
    if values["where"] == _LOCAL:
        return local.SERVER.endpoint() if _LOCAL in _list_choices() else None
    provider = _PROVIDERS[values["where"]]
    if provider is Provider.COMPATIBLE and not values["url"].strip():
        return None
    model, typed_key = values[f"{provider}-model"], values[f"{provider}-key"]
    return endpoints.connect(provider, model, values["url"], typed_key, remote=visitors_are_remote())


def _show_fields(values: dict[str, str], key: str) -> None:
    where = st.radio(
        "Send to", _list_choices(), _list_choices().index(values["where"]), key=f"{key}:where", horizontal=True
    )
    if where == _LOCAL:
        _show_local_fields(values, key)
        return
    provider = _PROVIDERS[where]
    if provider is Provider.COMPATIBLE:
        st.text_input(
            "Address",
            values["url"],
            key=f"{key}:url",
            placeholder="http://localhost:11434/v1",
            help="Any OpenAI-compatible server: Ollama, vLLM, llama.cpp, Azure, a gateway.",
            disabled=visitors_are_remote(),
        )
    model, secret = f"{provider}-model", f"{provider}-key"
    st.text_input("Model", values[model], key=f"{key}:{model}", placeholder=f"such as {_EXAMPLES[provider]}")
    hint = f"Using {provider.key_variable}" if provider.has_key else ""
    st.text_input(
        "API key",
        values[secret],
        key=f"{key}:{secret}",
        type="password",
        autocomplete="off",
        placeholder="Most need none" if provider is Provider.COMPATIBLE else hint,
        help="Kept in memory for this visit, and sent only to the host that the menu's button names.",
    )


def _show_local_fields(values: dict[str, str], key: str) -> None:
    if not local.is_installed():
        st.caption("Runs an open model on this machine, with no key. Run this in the clone, then restart:")
        st.code(local.HOW_TO_INSTALL, language=None)
        return
    model = st.text_input("Hub name or folder", values["local"], key=f"{key}:local", disabled=local.SERVER.started)
    if local.SERVER.started:
        st.button("Stop the local model", on_click=local.SERVER.stop, key=f"{key}-stop")
        with suppress(Refusal):
            if not local.SERVER.endpoint():
                _wait_for_local()
        return
    st.caption("A hub model is downloaded on first use. The default needs about 8 GB of disk and of memory.")
    if st.button("Start the local model", type="primary", key=f"{key}-start"):
        try:
            local.SERVER.start(model)
        except Refusal as refusal:
            st.error(escape_markdown(str(refusal)))
        else:
            st.rerun()


@st.fragment
def _wait_for_local() -> None:
    repeat_fragment("local-model", 2)
    st.caption("Downloading and loading the model…")
    with suppress(Refusal):
        if not local.SERVER.endpoint():
            return
    st.rerun()
