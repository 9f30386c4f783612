import pytest

from tests.config import edits


@pytest.fixture
def edit(request):
    return getattr(edits, request.param)
