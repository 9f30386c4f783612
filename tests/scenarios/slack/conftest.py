"""The gateways of these tests have Slack alone."""

import pytest

from tests.scenarios.chat.kit import keep_only


@pytest.fixture
def lite(lite):
    return keep_only(lite, "slack", "slack:C0OPS")


@pytest.fixture
def rig(rig):
    return keep_only(rig, "slack", "slack:C0OPS")
