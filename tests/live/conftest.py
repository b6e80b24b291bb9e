import pytest

from bloatscope.ui.access import HOSTS_VARIABLE, LOGIN_VARIABLE, TOKEN_VARIABLE


@pytest.fixture(autouse=True)
def unshared(monkeypatch):
    for variable in (TOKEN_VARIABLE, LOGIN_VARIABLE, HOSTS_VARIABLE):
        monkeypatch.delenv(variable, raising=False)
