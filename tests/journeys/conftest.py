import pytest

from bloatscope.demo import load_demo
from bloatscope.store import Store
from tests.support.app import bloatscope, running_app


@pytest.fixture(scope="session")
def demo_url(tmp_path_factory):
    """The app on the demo, for tests that leave the store as it is."""
    load_demo(store := Store(tmp_path_factory.mktemp("demo") / "store.duckdb"))
    # Else the first page would change while its plan is worked out.
    assert bloatscope("plan", "--db", store.path).returncode == 0
    with running_app(store.path) as url:
        yield url
