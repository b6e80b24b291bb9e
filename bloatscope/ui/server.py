"""Starts the app with its theme, wherever it is installed."""

from __future__ import annotations

import runpy
import sys
from typing import Any

from bloatscope.paths import app_root
from bloatscope.ui.theme import THEME


def run_app(host: str, port: int | None) -> None:
    config: dict[str, Any] = {
        **THEME,
        "server.address": host,
        "server.headless": not sys.stdout.isatty(),
        "server.showEmailPrompt": False,
        "server.fileWatcherType": "none",
        "server.maxUploadSize": 2000,
        "browser.gatherUsageStats": False,
        "client.toolbarMode": "viewer",
        "runner.magicEnabled": False,
    }
    if port:
        config["server.port"] = port
    runpy.run_path(str(app_root() / "app.py"))["app"].run(config=config)
