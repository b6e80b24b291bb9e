import pytest


@pytest.fixture(autouse=True)
def _no_real_model(monkeypatch):
    """Whatever the developer's shell holds, a test reaches only its own servers."""
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "BLOATSCOPE_ENDPOINT", "BLOATSCOPE_ENDPOINT_KEY"):
        monkeypatch.delenv(name, raising=False)
