"""Gets traces in: by upload, by path, or live."""

import streamlit as st

from bloatscope.ui import session
from bloatscope.ui.access import visitors_are_remote
from bloatscope.ui.loading.form import show_load_form
from bloatscope.ui.loading.outcome import show_outcome
from bloatscope.ui.text import escape_markdown
from bloatscope.ui.welcome import show_agent_folders, show_incident_cards
from ingest.errors import Refusal

SOURCES = {
    "Coding agents": "Claude Code (`~/.claude`), Codex, Gemini CLI, Copilot CLI, Cursor, OpenCode, Cline, Roo Code, "
    "Aider, OpenHands",
    "Frameworks": "Saved histories of LangChain, LangGraph, Pydantic AI and the OpenAI Agents SDK",
    "Platforms": "Langfuse, LangSmith, Phoenix, MLflow",
    "OpenTelemetry": "OTLP files from GenAI, OpenInference, OpenLLMetry or Vercel AI SDK instrumentation",
    "Gateways": "LiteLLM, Bedrock invocation logs",
    "Evaluations": "Inspect, ATIF, tau-bench, tau2-bench, SWE-agent, mini-swe-agent",
    "Data sets and captures": "ShareGPT, Parquet, HAR, OpenAI's Batch files and stored completions",
    "Your own log": "JSON or JSON Lines of `messages`, or of `request` and `response` bodies",
}

store = session.get_store()
st.header("Load traces", anchor=False)
st.markdown("The format is recognised from the content, and loading something twice changes nothing.")
main, side = st.columns([3, 2], gap="large")
with main:
    try:
        if report := show_load_form(store):
            show_outcome(report)
    except Refusal as refusal:
        st.error(escape_markdown(str(refusal)))
    show_agent_folders(store)
with side:
    st.subheader("What it reads", anchor=False)
    st.markdown("\n".join(f"- **{group}:** {names}" for group, names in SOURCES.items()))
    st.subheader("Or send runs live", anchor=False)
    address = (st.context.url or "http://127.0.0.1:8501/load").removesuffix("/load")
    lines = [f"OTEL_EXPORTER_OTLP_ENDPOINT={address}"]
    lines += ["OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20YOUR_TOKEN"] if visitors_are_remote() else []
    st.caption("Set this where an agent with an OTLP/HTTP exporter runs.")
    st.code("\n".join(lines), None, wrap_lines=True)

st.subheader("No traces at hand? Open a demo incident", anchor=False)
show_incident_cards(store)
