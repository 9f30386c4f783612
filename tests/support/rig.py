"""A real gateway on a real database and real sockets, between the simulators, on a clock that tests can move."""

import asyncio
import copy
import inspect
import json
import textwrap
import time
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

import aiohttp
from argon2 import PasswordHasher
from sqlalchemy import func, select

from nodgate_bot.app import serving
from nodgate_bot.reload.files import load_at_start
from nodgate_bot.sandbox.feishu import FeishuSimulator
from nodgate_bot.sandbox.slack import SlackSimulator
from nodgate_bot.sandbox.wecom import WeComSimulator
from nodgate_engine.store import tables
from tests.support import databases, processes
from tests.support.ports import free_port
from tests.support.receiver import Receiver

PEOPLE = {"ann": ("U0ANN", "Ann"), "bob": ("U0BOB", "Bob"), "cat": ("U0CAT", "Cat"), "lina": (None, "LiNa")}
PASSWORD = "correct horse 电池 staple"
CHEAP_HASHER = PasswordHasher(time_cost=1, memory_cost=8, parallelism=1)
PASSWORD_HASH = CHEAP_HASHER.hash(PASSWORD)
FINAL = ("completed", "failed", "cancelled", "timed_out", "skipped")

REPORT = """
name: Report
triggers:
  - type: manual
    inputs: {properties: {draft: {type: string, default: Sales rose 4%.}}}
steps:
  - name: review
    type: waitForInput
    with:
      message: "## Publish this report?\\n{{ inputs.draft }}"
      schema:
        properties: {approved: {type: boolean}, notes: {type: string, maxLength: 200}}
        required: [approved]
  - name: publish
    type: http
    connector-id: group
    with:
      method: POST
      body:
        msgtype: text
        text:
          content: "{{ inputs.draft }}\\n-- {{ steps.review.output.respondedBy }}: {{ steps.review.output.notes }}"
          mentioned_list: ["@all"]
"""


def workflow(steps, top=""):
    """A whole file from its steps and any other top-level keys."""
    steps = textwrap.indent(textwrap.dedent(steps), "  ")
    return f"name: Test\ntriggers: [{{type: manual}}]\n{textwrap.dedent(top)}\nsteps:\n{steps}"


async def eventually(check, patience=20):
    """The first truthy result of a plain or async function."""
    began = time.monotonic()
    while True:
        result = check()
        if inspect.isawaitable(result):
            result = await result
        if result:
            return result
        waited = time.monotonic() - began
        assert waited < patience, f"gave up waiting for {inspect.getsource(check).strip()}"
        await asyncio.sleep(min(max(0.005, waited / 4), 0.05))


class Clock:
    """Runs like the real one, and can be pushed forward."""

    def __init__(self):
        self.ahead = 0.0

    def __call__(self):
        return time.time() + self.ahead


@dataclass
class Answer:
    status: int
    body: Any
    headers: Any


def merge_config(base, changes):
    merged = copy.deepcopy(base)
    for key, value in changes.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_config(merged.get(key) or {}, value) if isinstance(value, dict) else value
    return merged


class Rig:
    """A gateway and everything around it: `slack`, `wecom`, `feishu`, and `other`, which its workflows write to.

    Ann is an admin and Bob an operator. They and Lina approve under the default policy; Cat does not, and the gateway
    does not know Eve. Each person has an API key under their own name, beside `agent` and `monitor`.
    """

    def __init__(self, folder, database):
        self.folder = folder
        self.database = database
        self.clock = Clock()
        self.slack = SlackSimulator(now=self.clock, rate_limits=False)
        self.wecom = WeComSimulator(now=self.clock)
        self.feishu = FeishuSimulator(now=self.clock, rate_limits=False)
        self.other = Receiver()
        self.process = None
        self.reader = "monitor"  # the key that reads runs
        self._stack = AsyncExitStack()
        self._gateway = AsyncExitStack()

    async def __aenter__(self):
        for server in (self.slack, self.wecom, self.feishu, self.other):
            await self._stack.enter_async_context(server)
        connector = aiohttp.TCPConnector(force_close=True, limit=0)
        self.http = await self._stack.enter_async_context(aiohttp.ClientSession(connector=connector))
        self._stack.push_async_callback(self.stop)
        self.slack.add_channel("C0OPS", "ops")
        for name, (slack_id, wecom_id) in (PEOPLE | {"eve": ("U0EVE", "Eve")}).items():
            if slack_id:
                self.slack.add_user(slack_id, name)
            self.wecom.add_user(wecom_id, name)
            self.feishu.add_user(f"ou_{name}", name)
        self.feishu.add_chat("oc_ops", "ops", list(self.feishu.users))
        self.config = self.base_config()
        (self.folder / "workflows").mkdir()
        self.write_workflows(report=REPORT)
        return self

    async def __aexit__(self, *_):
        self.other.release.set()
        await self._stack.aclose()

    def base_config(self):
        slack = self.slack
        wecom = self.wecom
        people = {
            name: {"slack": ids[0] or [], "wecom": ids[1], "password_hash": PASSWORD_HASH}
            for name, ids in PEOPLE.items()
        }
        everything = ["run", "read", "decide", "operate"]
        return {
            "server": {"port": 0},
            "database": self.database,
            "signing_keys": ["first-signing-key-for-tests"],
            "slack": {name: getattr(slack, name) for name in ("bot_token", "signing_secret", "api_url")},
            "wecom": {
                name: getattr(wecom, name)
                for name in ("corp_id", "agent_id", "secret", "token", "encoding_aes_key", "api_url")
            },
            "console": {
                "wecom_login": {
                    "in_app_url": f"{wecom.base_url}/connect/oauth2/authorize",
                    "qr_url": f"{wecom.base_url}/wwlogin/sso/login",
                }
            },
            "people": merge_config(people, {"ann": {"roles": ["admin"]}, "bob": {"roles": ["operator"]}}),
            "policies": {
                "default": {"approvers": ["ann", "bob", "lina"], "notify": ["slack:C0OPS", "wecom:approvers"]}
            },
            "api_keys": {"agent": {"key": self.key("agent"), "scopes": ["run", "read"]}}
            | {"monitor": {"key": self.key("monitor"), "scopes": ["read-all"]}}
            | {name: {"key": self.key(name), "person": name, "scopes": everything} for name in PEOPLE},
            "connectors": {
                "group": {"type": "wecom-webhook", "url": wecom.webhook_url()},
                "other": {"type": "http", "url": self.other.url, "unapproved_writes": True},
            },
        }

    def feishu_config(self, *, http=False):
        """The changes that add Feishu, whose taps come over the long connection unless `http` is set."""
        names = ("app_id", "app_secret", "api_url", *(("encrypt_key", "verification_token") if http else ()))
        return {
            "feishu": {name: getattr(self.feishu, name) for name in names},
            "people": {name: {"feishu": f"ou_{name}"} for name in PEOPLE},
        }

    @staticmethod
    def key(name):
        return f"test-api-key-of-{name}"

    def write_workflows(self, **sources):
        for name, source in sources.items():
            (self.folder / "workflows" / f"{name}.yaml").write_text(source, encoding="utf-8")

    def write_config(self, **changes):
        """Maps are merged into the present configuration, and None removes a key."""
        self.config = merge_config(self.config, changes)
        path = self.folder / "nodgate.yml"
        path.write_text(json.dumps(self.config, indent=1, ensure_ascii=False), encoding="utf-8")
        return path

    async def start(self, source=None, **config):
        """Start or restart the gateway in this process. `source` becomes the workflow `test`."""
        await self.stop()
        if source:
            self.write_workflows(test=source)
        path = self.write_config(**config)
        await self._skip_first_migration()
        await self.serve(await load_at_start(path))
        return self

    async def serve(self, settings):
        """Start a gateway in this process from settings that are already loaded, and return it."""
        gateway = await self._gateway.enter_async_context(serving(settings, self.clock))
        self.engine = gateway.engine
        self.parts = gateway.parts
        self.point_at(gateway.url)
        return gateway

    async def _skip_first_migration(self):
        if self.config.get("database") == self.database:
            await databases.copy_tables_if_empty(self.database, self.folder)

    async def spawn(self, **config):
        """Start `nodgate serve` as a process of its own, on the real clock."""
        port = free_port()
        path = self.write_config(server={"port": port}, **config)
        await self._skip_first_migration()
        with (self.folder / "gateway.log").open("ab") as log:
            self.process = await processes.nodgate("serve", "--config", path, stdout=log, stderr=log)
        self.point_at(f"http://127.0.0.1:{port}")

        async def listening():
            assert self.process.returncode is None, (self.folder / "gateway.log").read_text()
            try:
                return await self.call("GET", "/healthz")
            except aiohttp.ClientError:
                return None

        await eventually(listening, patience=60)
        return self

    async def kill(self):
        self.process.kill()
        await self.process.wait()

    async def stop(self):
        if self.process and self.process.returncode is None:
            self.process.terminate()
            await self.process.wait()
        await self._gateway.aclose()

    def point_at(self, url):
        """Send API calls and the simulators' callbacks to this address."""
        self.url = url
        self.slack.request_url = f"{url}/slack/events"
        self.wecom.callback_url = f"{url}/wecom/callback"
        self.feishu.callback_url = f"{url}/feishu/callback"
        self.feishu.taps_over_http = "encrypt_key" in self.config.get("feishu", {})
        self.wecom.login.trusted_domain = url.partition("://")[2]

    async def cli(self, *arguments):
        """Run a command against this configuration: its exit code and its two outputs."""
        command = (*map(str, arguments), "--config", self.folder / "nodgate.yml")
        pipe = asyncio.subprocess.PIPE
        process = await processes.nodgate(*command, stdout=pipe, stderr=pipe)
        out, err = await process.communicate()
        return process.returncode, out.decode(), err.decode()

    async def call(self, method, path, body=None, *, key="agent", headers=None, data=None):
        """Call the gateway's API with the key of that name."""
        headers = ({"Authorization": f"Bearer {self.key(key)}"} if key else {}) | (headers or {})
        async with self.http.request(method, self.url + path, json=body, data=data, headers=headers) as response:
            text = await response.text()
            return Answer(
                response.status, json.loads(text) if "json" in response.content_type else text, response.headers
            )

    async def run(self, name="test", *, key="agent", extra=None, **inputs):
        """Start a workflow, and return the id of its run."""
        body = {"inputs": inputs} | (extra or {})
        answer = await self.call("POST", f"/api/workflows/workflow/{name}/run", body, key=key)
        assert answer.status == 200, answer.body
        return answer.body["workflowExecutionId"]

    async def execution(self, run):
        answer = await self.call("GET", f"/api/workflows/executions/{run}", key=self.reader)
        assert answer.status == 200, answer.body
        return answer.body

    async def resume(self, run, person="bob", *, extra=None, **answer):
        """Send a person's answer, by default a yes, and return the reply whatever its status."""
        body = {"input": answer or {"approved": True}} | (extra or {})
        return await self.call("POST", f"/api/workflows/executions/{run}/resume", body, key=person)

    async def answer(self, run, person="bob", **answer):
        """Answer whichever request is open, and let the run go as far as it can."""
        request = (await self.settled(run))["requestId"]
        reply = await self.resume(run, person, extra={"requestId": request}, **answer)
        assert reply.status == 200, reply.body
        return await self.settled(run)

    async def finished(self, run):
        """Wait for the run to end, and return it."""

        async def final():
            execution = await self.execution(run)
            return execution if execution["status"] in FINAL else None

        return await eventually(final)

    async def settle(self, horizon=0.5):
        """Returns once no job is running or due within so many seconds, skipping the wait for those that are."""
        work = tables.work

        async def quiet():
            (jobs,) = await self.rows(select(func.count(work.c.owner), func.min(work.c.due_at)))
            taken, due_at = jobs.values()
            if taken or due_at is None:
                return not taken
            # Asked only now: a job may have moved the clock during the read.
            wait = due_at - self.clock()
            if wait < horizon:
                self.clock.ahead += max(0, wait)
                self.engine.worker.wake()
            return wait >= horizon

        await eventually(quiet)

    async def settled(self, run):
        """The run, once the gateway has nothing left to do for now."""
        await self.settle()
        return await self.execution(run)

    async def pass_time(self, seconds, times=1):
        """Move the clock forward, and let the gateway do what falls due."""
        for _ in range(times):
            await self.settle()
            self.clock.ahead += seconds
            self.engine.worker.wake()
        await self.settle()

    async def rows(self, statement):
        return await self.engine.store.read(lambda tx: tx.rows(statement))

    async def audit(self, kind=None):
        rows = await self.rows(select(tables.audit).order_by(tables.audit.c.seq))
        return [json.loads(row["body"]) for row in rows if kind in (None, row["kind"])]

    async def slack_card(self, place="C0OPS", index=0):
        return (await self.slack.until(lambda: self.slack.messages(place)[index:], timeout=20))[0]

    async def wecom_card(self, userid, index=0):
        return (await self.wecom.until(lambda: self.wecom.cards(userid)[index:], timeout=20))[0]

    async def feishu_card(self, place="oc_ops", index=0):
        """Returns once it can be tapped."""
        await self.feishu.connected()
        return (await self.feishu.until(lambda: self.feishu.cards(place)[index:], timeout=20))[0]

    async def whisper(self, user, index=0):
        """A private answer in Slack."""
        return (await self.slack.until(lambda: self.slack.private(user)[index:], timeout=20))[0]


def steps_of(execution):
    """Each step's name and status, in order, with `withheld` told apart from other skips."""
    return [
        (step["stepId"], "withheld" if step["withheld"] else step["status"]) for step in execution["stepExecutions"]
    ]


def output_of(execution, name):
    return [step["output"] for step in execution["stepExecutions"] if step["stepId"] == name][-1]
