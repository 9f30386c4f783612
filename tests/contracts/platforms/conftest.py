import pytest

from tests.contracts.platforms.drivers import DRIVERS


@pytest.fixture(params=DRIVERS, ids=lambda driver: driver.__name__)
def chat(request, lite):
    driver = request.param(lite)
    yield driver
    assert driver.simulator.warnings == []
