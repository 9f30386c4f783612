"""One member's view of WeCom, alike for the app, the robot and a group, and the requests that these tests ask."""

import pytest

from tests.scenarios.chat.kit import policy
from tests.scenarios.wecom import robot_kit
from tests.scenarios.wecom.robot_kit import GROUP
from tests.support.rig import workflow

everywhere = pytest.mark.parametrize("where", ["app", "robot", "group"])
in_both_media = pytest.mark.parametrize("where", ["app", "robot"])

REPORT = workflow(
    """
    - name: review
      type: waitForApproval
      with: {message: "## Publish the weekly report?\\n{{ inputs.draft }}", revisable: true, editable: [draft]}
    - name: publish
      type: chat.send
      with: {to: ["connector:group"], markdown: "{{ inputs.draft }}", mention: [all]}
    """,
    "inputs: [{name: draft, type: string, default: Pears rose 12% this week and cold storage held steady.}]",
)
WITH_FILES = workflow(
    """
    - name: review
      type: waitForApproval
      with: {message: "## Publish the weekly report?\\n{{ inputs.draft }}", revisable: true}
    - name: publish
      type: chat.send
      with:
        to: ["connector:group"]
        markdown: "{{ inputs.draft }}"
        files: ["${{ inputs.chart }}", "${{ inputs.table }}"]
    """,
    "inputs: [{name: draft, type: string}, {name: chart, type: file}, {name: table, type: file}]",
)
REFUND = workflow(
    """
    - name: review
      type: waitForApproval
      with: {message: "Refund order A-1001 to Mrs Chen?\\n{{ inputs.why }}", revisable: true}
    - name: refund
      type: http
      connector-id: other
      effect: {cost: 129.00 USD, irreversible: true}
      with:
        method: POST
        path: /refunds
        headers: {X-Desk: north}
        body: {order: A-1001, cents: "${{ inputs.cents }}", by: "{{ steps.review.output.respondedBy }}"}
    """,
    "inputs: [{name: why, type: string, default: The parcel was lost.}, {name: cents, type: number, default: 12900}]",
)


class Phone:
    def __init__(self, rig, where, userid="LiNa"):
        self.rig = rig
        self.where = where
        self.userid = userid

    def of(self, userid):
        return Phone(self.rig, self.where, userid)

    async def start(self, source, *, language="en", rules=None, **config):
        notify = [f"wecom-chat:{GROUP}" if self.where == "group" else "wecom:approvers"]
        config |= policy(approvers=["lina", "bob"], notify=notify, **rules or {})
        if self.where == "app":
            await self.rig.start(source, wecom={"language": language}, **config)
        else:
            self.rig.wecom.robot.meet("Bob")
            no_callback = {"token": None, "encoding_aes_key": None, "language": language}
            await robot_kit.start(self.rig, source, wecom=no_callback, **config)

    async def ask(self, source=None, *, inputs=None, **config):
        """Start a run, and the gateway too if a `source` is given."""
        if source:
            await self.start(source, **config)
        run = await self.rig.run(**inputs or {})
        await self.rig.settle()
        return run

    @property
    def messages(self):
        if self.where == "app":
            return self.rig.wecom.inbox(self.userid)
        return self.rig.wecom.robot.messages(GROUP if self.where == "group" else self.userid)

    @property
    def cards(self):
        return [each for each in self.messages if each.card]

    def seen(self, message):
        return message if self.where == "app" else message.seen_by(self.userid)

    def text(self, *messages):
        """The words of these messages, or of the whole chat."""
        return "\n".join(
            self.seen(each).visible_text if each.card else each.shown for each in messages or self.messages
        )

    def labels(self, card):
        return [button["text"] for button in self.seen(card).buttons]

    def key(self, card, label):
        return self.seen(card).buttons[self.labels(card).index(label)]["key"]

    async def tap(self, card, label=None, *, key=None, redraws=True, **options):
        """Returns once the card has been redrawn, if that is expected."""
        wecom = self.rig.wecom
        key = key or self.key(card, label)
        if self.where == "app":
            assert (await wecom.tap(self.userid, card, key=key, **options)).ok
            return
        click = await wecom.robot.tap(self.userid, card, key=key, **options)
        await wecom.until(lambda: click.answered or not redraws)

    async def answer_to(self, deed):
        before = len(self.messages)
        await deed
        return (await self.rig.wecom.until(lambda: self.messages[before:]))[0]

    async def type(self, text):
        """The gateway's answer."""
        wecom = self.rig.wecom
        if self.where == "app":
            return await self.answer_to(wecom.say(self.userid, text))
        return await self.answer_to(wecom.robot.say(self.userid, text, group=GROUP if self.where == "group" else ""))

    async def write(self, card, label, note):
        """Tap the button, wait for the prompt, and type. Returns the gateway's answer."""
        await self.answer_to(self.tap(card, label))
        return await self.type(note)


async def upload(rig, name, content):
    answer = await rig.call("POST", f"/api/files?name={name}", data=content)
    assert answer.status == 201, answer.body
    return answer.body["id"]
