import pytest

from tests.scenarios.config import edits


@pytest.fixture
def edit(request):
    return getattr(edits, request.param)
