"""Opens a link to a page without the detour that Streamlit takes.

Its front end cannot tell a page's name from a folder that the app is served under, so it tries that first, and waits.
"""

from __future__ import annotations

from pathlib import Path

from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import Route
from streamlit.file_util import get_static_dir

from bloatscope.paths import find_app_root

_HINT = "<script>window.__streamlit = { BACKEND_BASE_URL: location.origin };</script>"


def list_entrances() -> list[Route]:
    return [Route(f"/{page.stem}", _send_front_end) for page in (find_app_root() / "pages").glob("*.py")]


async def _send_front_end(_: Request) -> HTMLResponse:
    html = Path(get_static_dir(), "index.html").read_text(encoding="utf-8")
    return HTMLResponse(html.replace("<head>", f"<head>{_HINT}", 1), headers={"cache-control": "no-cache"})
