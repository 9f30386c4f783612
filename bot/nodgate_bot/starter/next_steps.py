"""What to do once the files are written."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from nodgate_bot.starter.files import MANIFEST, SECRETS
from nodgate_bot.starter.questions import CREDENTIALS, Mode

CREATE_APP = "At https://api.slack.com/apps, create an app from the manifest and install it to your workspace"


def next_steps(folder: Path, mode: Mode, port: int, answers: Mapping[str, str]) -> Iterator[str]:
    address = answers["public_url"].rstrip("/") or f"http://127.0.0.1:{port}"
    if folder.resolve() != Path.cwd():
        yield f"cd {shlex.quote(str(folder))}"
    if mode.startswith("slack") and not answers["slack_bot_token"]:
        yield f"{CREATE_APP}. The manifest is also in {MANIFEST}."
    for each in CREDENTIALS:
        if mode in each.modes and not answers[each.key]:
            yield f"Set {each.variable} in {SECRETS}. {each.prompt}."
    if answers.get("channel"):
        yield f"In the channel {answers['channel']}, type: /invite @nodgate"
    yield "nodgate serve            # leave it running, and go on in another terminal"
    if mode == "slack-callbacks":
        yield f"Under the Slack app's Event Subscriptions, have Slack verify {address}/slack/events"
    if mode == "wecom-callbacks":
        yield f"Under the WeCom app's 接收消息, save the URL {address}/wecom/callback"
    if mode.startswith("wecom"):
        yield "Add this server's address to the app's trusted IPs (企业可信IP). `nodgate doctor` names the address."
    if mode == "wecom-robot":
        yield "Send the robot any message, as it may write only to those who have written to it."
    yield "nodgate doctor" if mode == "console" else "nodgate doctor --send    # checks the set-up, then posts a card"
    yield "nodgate run hello"
    yield f"Approve it {'' if mode == 'console' else 'on the card, or '}at {address}/console as {answers['name']}."
    yield f"To approve in a terminal: . ./{SECRETS}; NODGATE_KEY=$NODGATE_ADMIN_KEY nodgate approve RUN"
    yield f"Your own code and `nodgate exec` need: export NODGATE_URL={address} NODGATE_KEY=$NODGATE_AGENT_KEY"
