"""Reads the examples on a page of the manual, and follows them as its reader would."""

import asyncio
import os
import re

from nodgate_engine.workflow.document import Document
from tests.support import processes
from tests.support.paths import ROOT


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text_of(page), re.DOTALL)


def settings(page, index=0):
    return Document(blocks(page, "yaml")[index], page).data


class Reader:
    """Someone with the variables that the guides name, all of which lead to the rig's simulators."""

    def __init__(self, rig, monkeypatch):
        self.rig = rig
        variables = {
            "SLACK_BOT_TOKEN": rig.slack.bot_token,
            "SLACK_SIGNING_SECRET": rig.slack.signing_secret,
            "PAYMENTS_URL": rig.other.url,
            "WECOM_GROUP_URL": rig.wecom.webhook_url(),
            "NODGATE_AGENT_KEY": rig.key("agent"),
            "HRIS_URL": rig.other.url,
            "HR_KEY": rig.key("hr-agent"),
            "ANN_KEY": rig.key("ann"),
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    async def serve(self, config, **workflows):
        """Start a gateway on nothing but this configuration and these workflows."""
        (self.rig.folder / "workflows" / "report.yaml").unlink(missing_ok=True)
        self.rig.write_workflows(**workflows)
        self.rig.config = config
        self.rig.reader = "agent"
        await self.rig.start(server={"port": 0}, slack={"api_url": self.rig.slack.api_url})

    async def type(self, commands, typed="", **variables):
        """Run shell commands in the gateway's folder, and return what they print. All must succeed."""
        process = await processes.shell(
            commands,
            cwd=self.rig.folder,
            env=os.environ | {"NODGATE_URL": self.rig.url} | variables,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        try:
            out, err = await process.communicate(typed.encode())
        finally:
            if process.returncode is None:
                process.kill()
        assert process.returncode == 0, err.decode()
        return out.decode()
