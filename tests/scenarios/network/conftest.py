import pytest

from tests.support.proxy import Network


@pytest.fixture
async def network(tmp_path_factory, monkeypatch):
    async with Network(tmp_path_factory.mktemp("network"), monkeypatch) as network:
        yield network


@pytest.fixture
def netrc(tmp_path_factory, monkeypatch):
    """With a login for every host."""
    path = tmp_path_factory.mktemp("home") / ".netrc"
    path.write_text("default login anonymous password me@example.com\n")
    monkeypatch.setenv("NETRC", str(path))
