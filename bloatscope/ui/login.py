"""Reads Streamlit's login from outside a page, since `st.user` exists only in one and would leave media unguarded."""

from __future__ import annotations

from urllib.parse import urlencode

from starlette.requests import HTTPConnection
from streamlit import auth_util
from streamlit.errors import StreamlitAuthError
from streamlit.web.server.server_util import get_cookie_secret
from streamlit.web.server.starlette.starlette_app_utils import decode_signed_value
from streamlit.web.server.starlette.starlette_server_config import USER_COOKIE_NAME

from bloatscope.ui.access import LOGIN_VARIABLE
from ingest.errors import Refusal
from ingest.jsonio import JsonObject, loads

PATHS = ("/auth/login", "/auth/logout", "/oauth2callback")
_PROVIDER = "default"


def check_setup() -> None:
    if not auth_util.is_authlib_installed():
        raise Refusal(f"{LOGIN_VARIABLE} needs the `login` extra. In the clone: pip install '.[login]'")
    try:
        auth_util.validate_auth_credentials(_PROVIDER)
    except StreamlitAuthError as error:
        raise Refusal(f"{LOGIN_VARIABLE} is set, but the login is not. {' '.join(str(error).split())}") from None


def build_login_url() -> str:
    """Return where a visitor starts to sign in."""
    return f"{PATHS[0]}?{urlencode({'provider': auth_util.encode_provider_token(_PROVIDER)})}"


def read_user(connection: HTTPConnection) -> JsonObject | None:
    """Return the claims in the cookie that Streamlit signed, if there is one."""

    def verified(name: str) -> bytes | None:
        value = connection.cookies.get(name)
        return decode_signed_value(get_cookie_secret(), name, value.encode(errors="replace")) if value else None

    payload = auth_util.get_cookie_with_chunks(verified, USER_COOKIE_NAME)
    user: JsonObject = loads(payload) if payload else {}
    ours = user.get("is_logged_in") and user.get("origin") == auth_util.get_origin_from_redirect_uri()
    return user if ours else None
