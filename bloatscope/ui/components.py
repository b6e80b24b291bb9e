"""Mounts the few widgets that are drawn by our own script."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import streamlit as st


def mount_component(module_file: str) -> Any:
    """Mounts the component whose script, and style sheet if any, lie beside this module, under its name."""
    path = Path(module_file)
    files = (path.with_suffix(suffix) for suffix in (".js", ".css"))
    script, style = (file.read_text(encoding="utf-8") if file.exists() else None for file in files)
    return st.components.v2.component(path.stem, js=script, css=style, isolate_styles=False)
