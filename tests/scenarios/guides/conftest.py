import pytest

from tests.scenarios.guides.kit import Reader


@pytest.fixture
def reader(lite, monkeypatch):
    return Reader(lite, monkeypatch)
