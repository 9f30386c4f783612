import pytest


@pytest.fixture(autouse=True)
def _no_tracing(monkeypatch):
    """The frameworks would send traces to their makers if the environment said so."""
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "true")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
