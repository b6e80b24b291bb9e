"""Runs the real command and the real app, as a user would."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from tests.support.runs import ROOT

# CI names a copy that was installed outside the checkout, and so must run outside it.
_INSTALLED = os.environ.get("BLOATSCOPE_COMMAND")
COMMAND = [_INSTALLED] if _INSTALLED else [sys.executable, "-m", "bloatscope"]
_FOLDER = Path(_INSTALLED).parent if _INSTALLED else ROOT
CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
CHROMIUM_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_PATIENCE_SECONDS = 180


def bloatscope(*words, env=None):
    command = [*COMMAND, *map(str, words)]
    environment = os.environ | (env or {})
    return subprocess.run(command, capture_output=True, text=True, cwd=_FOLDER, env=environment, timeout=900)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@contextmanager
def served(command, health_url, env=None, cwd=_FOLDER):
    """Keeps a server running once it answers at `health_url`."""
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, cwd=cwd, env=os.environ | (env or {}), stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while not _answers(health_url):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"the server did not start:\n{log.read()}")
                time.sleep(0.2)
            yield process
        finally:
            process.kill()
            process.wait()


def _answers(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5):
            return True
    except OSError:
        return False


@contextmanager
def running_app(db, *words, env=None):
    """Yields the app's address."""
    url = f"http://127.0.0.1:{(port := free_port())}"
    # The empty app looks for agents' logs in the home folder. The caches stay where they are.
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    env = {"HOME": str(Path(db).parent / "home"), "XDG_CACHE_HOME": caches} | (env or {})
    with served([*COMMAND, "serve", "--port", str(port), "--db", str(db), *words], f"{url}/_stcore/health", env):
        yield url


def page_test(name, **query):
    """An AppTest of one page, inside the app's own navigation, on the store in BLOATSCOPE_DB."""
    from streamlit.testing.v1 import AppTest

    test = AppTest.from_file(Path(__file__).with_name("entry.py"), default_timeout=120)
    test.session_state["page_under_test"] = name
    test.query_params.update({key: value if isinstance(value, list) else str(value) for key, value in query.items()})
    return test.run()
