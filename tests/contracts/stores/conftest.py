import pytest

from nodgate_engine.store import store_for


class StillClock:
    now = 1_800_000_000.0

    def __call__(self):
        return self.now


@pytest.fixture
async def store(database):
    store = store_for(database, StillClock())
    await store.open()
    yield store
    await store.close()
