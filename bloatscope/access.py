"""Who may use a running server."""

from __future__ import annotations

import os

TOKEN_VARIABLE = "BLOATSCOPE_TOKEN"
LOGIN_VARIABLE = "BLOATSCOPE_LOGIN"


def visitors_are_remote() -> bool:
    """Whether people on other machines are let in. Then the server's files and API keys are not theirs to use."""
    return bool(os.environ.get(TOKEN_VARIABLE) or os.environ.get(LOGIN_VARIABLE))
