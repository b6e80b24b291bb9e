import pytest

from tests.support.proxy import ProxyProcess, ScriptedUpstream


@pytest.fixture
def upstream():
    with ScriptedUpstream() as server:
        yield server


@pytest.fixture
def start_proxy(store, upstream):
    started = []

    def start(*arguments, url=None):
        started.append(ProxyProcess(url or upstream.url, store.path, *arguments))
        return started[-1]

    yield start
    for proxy in started:
        proxy.stop()
