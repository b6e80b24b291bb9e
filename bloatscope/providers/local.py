"""Starts and stops `transformers serve` on this machine, for those who have no key."""

from __future__ import annotations

import atexit
import re
import socket
import subprocess
import sys
import tempfile
import threading
from importlib.util import find_spec

from bloatscope.paths import expand_path
from bloatscope.providers.endpoints import Endpoint, Provider
from bloatscope.text.wording import shorten
from ingest.errors import Refusal

# Calls tools, reads 256k tokens, is open under Apache-2.0, and spends no CPU time on thinking.
DEFAULT_MODEL = "Qwen/Qwen3-4B-Instruct-2507"
HOW_TO_INSTALL = "pip install '.[local]'"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_HOST = "127.0.0.1"
_REPLY_TOKENS = 512
_PATIENCE_SECONDS = 900
_GRACE_SECONDS = 5


def is_installed() -> bool:
    return all(find_spec(name) for name in ("transformers", "torch", "fastapi"))


class LocalServer:
    """One server at a time. It ends with the process that started it."""

    def __init__(self) -> None:
        self.model = ""
        self._process: subprocess.Popen[bytes] | None = None
        self._port = 0
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.RLock()
        atexit.register(self.stop)

    def start(self, model: str) -> None:
        """Start it, and return at once. `model` is a hub name, which is downloaded on first use, or a folder."""
        model = model.strip()
        if not is_installed():
            raise Refusal(f"A local model needs more packages. In the clone, run: {HOW_TO_INSTALL}")
        if model and (folder := expand_path(model)).is_dir():
            model = str(folder.resolve())
        elif not _HUB_NAME.fullmatch(model):
            raise Refusal(f"{model!r} is neither a folder nor a hub name such as {DEFAULT_MODEL}.")
        with self._lock, socket.socket() as spare:
            self.stop()
            spare.bind((_HOST, 0))
            self.model, self._port = model, spare.getsockname()[1]
            spare.close()
            self._log.seek(0)
            self._log.truncate()
            serve = [sys.executable, "-m", "transformers.cli.transformers", "serve", model]
            command = [*serve, "--host", _HOST, "--port", str(self._port)]
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=self._log, stderr=self._log)

    def stop(self) -> None:
        with self._lock:
            if self._process:
                self._process.terminate()
                try:
                    self._process.wait(_GRACE_SECONDS)
                except subprocess.TimeoutExpired:
                    self._process.kill()
                    self._process.wait()
            self._process = None

    @property
    def started(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def endpoint(self) -> Endpoint | None:
        """None until the model has loaded. Refuses if the server has died."""
        with self._lock:
            if self._process is None:
                return None
            if self._process.poll() is not None:
                self._log.seek(0)
                last = self._log.read().decode(errors="replace").strip().splitlines()[-3:]
                raise Refusal(f"The local model stopped. {shorten(' '.join(last), 400)}")
            with socket.socket() as probe:
                if probe.connect_ex((_HOST, self._port)):
                    return None
            url = f"http://{_HOST}:{self._port}/v1"
            return Endpoint(Provider.COMPATIBLE, self.model, url, "", _PATIENCE_SECONDS, 0, _REPLY_TOKENS)


SERVER = LocalServer()
