"""The gateways of these tests have WeCom alone."""

import pytest

from tests.scenarios.chat.kit import keep_only


@pytest.fixture
def lite(lite):
    return keep_only(lite, "wecom", "wecom:approvers")


@pytest.fixture
def rig(rig):
    return keep_only(rig, "wecom", "wecom:approvers")
