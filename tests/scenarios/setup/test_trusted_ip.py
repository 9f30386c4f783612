"""WeCom takes a trusted IP only after it has called a public address, and doctor leads through that."""

import asyncio
import re

import pytest

from nodgate_bot.doctor import diagnose
from nodgate_bot.doctor.setup_tasks import VerifyAddress
from nodgate_bot.sandbox.wecom.admin import ConsoleRefusal
from tests.scenarios.setup.kit import examined, init, lines, use_robot
from tests.support.ports import free_port
from tests.support.rig import eventually

URL = "https://tunnel.example/wecom/callback"


class Admin:
    """Does as `doctor --verify-on` says."""

    def __init__(self, rig):
        self.rig = rig
        self.console = rig.wecom.admin
        self.told = []

    async def start(self):
        verifying = VerifyAddress(free_port(), 600, self.told.append)
        self.doctor = asyncio.create_task(
            diagnose(self.rig.folder / "nodgate.yml", self.rig.clock, setup_task=verifying)
        )
        await eventually(lambda: self.told)
        self.local = self.console.public_hosts["tunnel.example"] = re.search(r"http://[\d.]+:\d+", self.told[0])[0]
        self.token, self.key = (re.search(rf"{name} +(\w+)", self.told[0])[1] for name in ("Token", "EncodingAESKey"))

    async def report_after(self, seconds):
        self.rig.clock.ahead += seconds
        return await self.doctor


@pytest.fixture
def admin(lite):
    use_robot(lite)
    lite.wecom.admin.create_app()
    return Admin(lite)


def test_init_names_the_step_before_the_gateway_is_started(tmp_path):
    flags = {"wecom_user": "Ann", "corp_id": "ww1", "agent_id": 7, "robot_id": "b1"}

    printed = init(tmp_path, mode="wecom-robot", name="ann", **flags).stdout

    assert printed.index("Set WECOM_SECRET") < printed.index("doctor --verify-on") < printed.index("nodgate serve")


async def test_a_new_app_gets_its_trusted_ip_with_no_change_to_the_files(lite, admin):
    [refused] = lines(await examined(lite))
    assert "--verify-on" in refused
    before = (lite.folder / "nodgate.yml").read_bytes()
    await admin.start()

    await admin.console.save_callback(URL, admin.token, admin.key)
    admin.console.add_trusted_ip()
    report = await admin.report_after(60)

    assert lines(report, "ok")[-1].startswith("wecom.trusted_ip")
    assert "add 127.0.0.1 under" in admin.told[1]
    assert admin.told[-1].startswith("Close the tunnel")
    assert not await lite.wecom.verify_url()
    assert (lite.folder / "nodgate.yml").read_bytes() == before
    assert lines(await examined(lite)) == []


async def test_a_verified_domain_opens_the_list_too(lite, admin):
    lite.write_config(wecom={"domain_verification": {"name": "WW_verify_a1.txt", "content": "a1"}})
    await admin.start()

    await admin.console.verify_domain("tunnel.example", "WW_verify_a1.txt", "a1")
    admin.console.add_trusted_ip()

    assert lines(await admin.report_after(60)) == []


async def test_the_tunnel_reaches_nothing_but_a_check_with_the_keys_that_were_shown(lite, admin):
    await lite.start()
    await admin.start()

    with pytest.raises(ConsoleRefusal, match="did not pass"):
        await admin.console.save_callback(URL, "another", admin.key)
    for path in ("/console", "/api/requests", "/readyz"):
        async with lite.http.get(admin.local + path) as reply:
            assert reply.status == 404

    assert "not with the Token" in admin.told[1]
    assert "did not check the URL in time" in lines(await admin.report_after(601))[0]


async def test_an_event_is_not_decrypted_for_whoever_sends_it_as_a_check(lite, admin):
    await admin.start()
    event = lite.wecom.envelope("<xml>private</xml>", token=admin.token, encoding_aes_key=admin.key)

    async with lite.http.get(
        f"{admin.local}/wecom/callback", params=event.query | {"echostr": event.encrypted}
    ) as reply:
        assert reply.status == 403
    await admin.report_after(601)


async def test_an_interrupt_still_says_to_close_the_tunnel(admin):
    await admin.start()

    admin.doctor.cancel()
    await asyncio.wait([admin.doctor])

    assert admin.told[-1].startswith("Close the tunnel")


async def test_nothing_is_served_for_an_address_that_is_trusted_already(lite):
    use_robot(lite)

    code, out, err = await lite.cli("doctor", "--verify-on", str(free_port()))

    assert (code, err) == (0, "")
    assert "WeCom takes calls from this machine" in out
