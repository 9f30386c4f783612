"""A direct approval with files, sent back and revised. The client is run against the gateway and against its fake."""

import asyncio

import pytest

import nodgate
from nodgate.testing import FakeApprover
from tests.scenarios.direct import kit
from tests.scenarios.revisions.kit import NOTE, cards, request_changes
from tests.support.files import CSV, PNG
from tests.support.rig import eventually

FIRST = {"draft": "Sales rose 4%."}
SECOND = {"draft": "Sales rose 6%."}


class Real:
    def __init__(self, rig):
        self.rig = rig
        self.client = kit.client_of(rig)

    async def send_back(self):
        request = await kit.pending(self.rig)
        assert (await request_changes(self.rig, request["run_id"], requestId=request["id"])).status == 200

    async def approve(self):
        await eventually(self._is_open)
        await kit.decide(self.rig)

    async def files(self):
        request = await kit.pending(self.rig)
        return {file["name"]: file["size"] for file in (await kit.state_of(self.rig, request["id"]))["files"]}

    async def _is_open(self):
        return "changes_requested" not in (await kit.pending(self.rig))["ballot"]


class Fake:
    def __init__(self):
        self.client = FakeApprover().hold()

    async def send_back(self):
        await self._open()
        self.client.request_changes(NOTE, by="bob").hold()

    async def approve(self):
        await self._open()
        self.client.approve(by="bob").hold()

    async def files(self):
        return {name: len(content) for name, content in (await self._open()).files.items()}

    async def _open(self):
        def is_open(asked):
            return asked.status == "pending" and not asked.changes_requested

        return await eventually(lambda: next(filter(is_open, self.client.asked), None))


@pytest.fixture(params=["real", "fake"])
async def gateway(request, lite):
    return Real(await lite.start()) if request.param == "real" else Fake()


async def publish(client, arguments=FIRST, **options):
    async with nodgate.approval("publish", arguments, client=client, **options) as grant:
        return grant.arguments


async def sent_back(gateway, **options):
    publishing = asyncio.create_task(publish(gateway.client, revisable=True, **options))
    await gateway.send_back()
    with pytest.raises(nodgate.ChangesRequested) as raised:
        await asyncio.wait_for(publishing, 15)  # well inside one long poll
    return raised.value


async def test_a_waiting_caller_hears_the_note_and_its_revision_runs(gateway):
    error = await sent_back(gateway)
    assert (error.by, error.note) == ("bob", NOTE)

    publishing = asyncio.create_task(publish(gateway.client, SECOND, revises=error.approval_id))
    await gateway.approve()

    assert await publishing == SECOND


async def test_a_repeated_revision_is_the_same_request_and_a_different_one_is_refused(gateway):
    error = await sent_back(gateway)
    options = {"revises": error.approval_id, "idempotency_key": "week 1", "wait": 0}
    found = []
    for _ in range(2):
        with pytest.raises(nodgate.StillPending) as raised:
            await publish(gateway.client, SECOND, **options)
        found.append(raised.value.approval_id)
    assert found[0] == found[1] != error.approval_id
    with pytest.raises(nodgate.Refused, match="already been revised"):
        await publish(gateway.client, {"draft": "Another"}, **options)


@pytest.mark.parametrize(
    ("arguments", "options", "why"),
    [(FIRST, {}, "nothing was changed"), (SECOND, {"editable": ["draft"]}, "a revision can change")],
)
async def test_a_revision_changes_the_content_and_nothing_else(gateway, arguments, options, why):
    error = await sent_back(gateway)
    with pytest.raises(nodgate.Refused, match=why):
        await publish(gateway.client, arguments, revises=error.approval_id, **options)


async def test_files_are_attached_from_a_path_and_from_memory(gateway, tmp_path):
    chart = tmp_path / "图表 1.png"
    chart.write_bytes(PNG)
    publishing = asyncio.create_task(publish(gateway.client, files=[chart, ("sales.csv", CSV)]))
    assert await gateway.files() == {"图表 1.png": len(PNG), "sales.csv": len(CSV)}
    await gateway.approve()
    assert await publishing == FIRST


async def test_a_file_that_changes_during_the_wait_is_not_acted_on(gateway, tmp_path):
    table = tmp_path / "sales.csv"
    table.write_bytes(CSV)
    publishing = asyncio.create_task(publish(gateway.client, files=table))
    await gateway.files()
    table.write_bytes(CSV + b"Plums,99")
    await gateway.approve()
    with pytest.raises(nodgate.Refused, match=r"`sales.csv` has changed"):
        await publishing


async def test_two_files_that_change_places_during_the_wait_are_not_acted_on(gateway, tmp_path):
    keep, delete = tmp_path / "keep.csv", tmp_path / "delete.csv"
    keep.write_text("Ann")
    delete.write_text("Bob")
    publishing = asyncio.create_task(publish(gateway.client, files=[keep, delete]))
    await gateway.files()
    keep.write_text("Bob")
    delete.write_text("Ann")
    await gateway.approve()
    with pytest.raises(nodgate.Refused, match=r"`keep.csv` has changed"):
        await publishing


async def test_a_resumed_plain_call_with_files_finds_its_request(gateway, tmp_path):
    chart = tmp_path / "chart.png"
    chart.write_bytes(PNG)

    def ask():
        options = {"files": [chart], "idempotency_key": "week 1", "wait": 0, "client": gateway.client}
        with pytest.raises(nodgate.StillPending) as raised, nodgate.approval("publish", FIRST, **options):
            pytest.fail("it ran unapproved")
        return raised.value.approval_id

    assert await asyncio.to_thread(ask) == await asyncio.to_thread(ask)


@pytest.mark.parametrize(("size", "why"), [(None, "cannot read"), (0, "is empty"), (20 * 2**20 + 1, "20 MB")])
async def test_a_file_that_cannot_be_sent_asks_nobody(tmp_path, size, why):
    path = tmp_path / "sales.csv"
    if size is not None:
        with path.open("wb") as file:
            file.truncate(size)
    fake = FakeApprover().approve()
    with pytest.raises(nodgate.Refused, match=why):
        await publish(fake, files=[path])
    assert fake.asked == []


async def test_the_new_card_lists_what_changed_in_the_message_the_arguments_and_the_files(rig):
    gateway = Real(await rig.start())
    error = await sent_back(gateway, message="Week 1", files=[("a.csv", CSV)])
    options = {"message": "Week 2", "files": [("b.csv", CSV)], "idempotency_key": "k", "wait": 0}
    with pytest.raises(nodgate.StillPending):
        await publish(gateway.client, {"text": "New"}, revises=error.approval_id, **options)

    question = (await cards(rig))[-1].question
    changes = {each.name: (each.before[:6], each.after[:6]) for each in question.changes}
    assert changes == {
        "message": ("Week 1", "Week 2"),
        "draft": ("Sales ", ""),
        "text": ("", "New"),
        "attachments": ("a.csv ", "b.csv "),
    }
    assert ([file.name for file in question.files], question.in_answer_to.note) == (["b.csv"], NOTE)


async def test_a_call_that_is_resumed_again_and_again_does_not_fill_its_quota(rig):
    await rig.start(limits={"unused_upload_mb_per_key": 21})
    options = {"files": [("big.bin", bytes(8 * 2**20))], "idempotency_key": "week 1", "wait": 0}
    for _ in range(4):
        with pytest.raises(nodgate.StillPending):
            await publish(kit.client_of(rig), **options)


async def test_only_the_key_that_asked_can_revise(lite):
    error = await sent_back(Real(await lite.start()))
    with pytest.raises(nodgate.Refused, match="another key"):
        await publish(kit.client_of(lite, "ann"), SECOND, revises=error.approval_id, wait=0)


async def test_an_approved_request_cannot_be_revised(lite):
    await lite.start()
    approval = (await kit.ask(lite, revisable=True)).body["id"]
    await kit.decide(lite)
    answer = await kit.ask(lite, kit.REFUND | {"arguments": {"cents": 1}}, revisable=True, revises=approval)
    assert (answer.status, "no longer open" in answer.body["message"]) == (409, True)


async def test_the_fake_sends_back_only_what_is_revisable():
    with pytest.raises(AssertionError, match="revisable=True"):
        await publish(FakeApprover().request_changes(NOTE))
