"""Mounts the few widgets that are drawn by our own script."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import streamlit as st


def mount_component(module_file: str) -> Any:
    """Mounts the component whose script and style sheet lie beside this module, under its name."""
    path = Path(module_file)
    script, style = (path.with_suffix(suffix).read_text(encoding="utf-8") for suffix in (".js", ".css"))
    return st.components.v2.component(path.stem, js=script, css=style, isolate_styles=False)
