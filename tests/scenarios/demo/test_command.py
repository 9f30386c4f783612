"""`nodgate demo` as a process, and the verdict of `--auto`."""

import os
import re
import signal
import socket
import subprocess
import sys

import pytest

from nodgate_bot.sandbox.demo.walkthrough import DemoFailed, Walkthrough

DEMO = (sys.executable, "-m", "nodgate_bot", "demo")
WITH_A_REVOKED_WEBHOOK = """
from nodgate_bot.cli import main
from nodgate_bot.sandbox.wecom import WeComSimulator

WeComSimulator.webhook_url = lambda self: f"{self.api_url}webhook/send?key=revoked"
main()
"""


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def test_auto_prints_each_step_with_no_warning_even_behind_a_proxy():
    with socket.socket() as dead_proxy:
        dead_proxy.bind(("127.0.0.1", 0))
        proxy = {"http_proxy": f"http://127.0.0.1:{dead_proxy.getsockname()[1]}", "no_proxy": "", "NO_PROXY": ""}
        done = run(*DEMO, "--auto", env=os.environ | proxy)

    assert (done.returncode, done.stderr) == (0, "")
    assert "You are not an approver" in done.stdout
    assert "had not refreshed" in done.stdout
    assert done.stdout.endswith("The report arrived exactly once.\n")


def test_auto_exits_1_when_the_report_does_not_arrive():
    done = run(sys.executable, "-c", WITH_A_REVOKED_WEBHOOK, "demo", "--auto")

    assert done.returncode == 1
    assert "the report did not arrive" in done.stderr
    assert "Traceback" not in done.stderr
    assert "exactly once" not in done.stdout


async def test_auto_fails_when_the_report_arrives_twice(stage):
    def repeat_the_report(line):
        if "The run ends" in line:
            (group,) = stage.platforms.wecom.webhooks.values()
            group.append(group[0])

    with pytest.raises(DemoFailed, match="2 copies"):
        await Walkthrough(stage, repeat_the_report).play()


def test_ctrl_c_ends_the_page_cleanly_and_leaves_nothing(tmp_path):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*DEMO, "--port", "0"], env=os.environ | {"TMPDIR": str(tmp_path)}, **pipes) as demo:
        announcement, folders = demo.stdout.readline(), list(tmp_path.iterdir())
        demo.send_signal(signal.SIGINT)
        rest = demo.communicate(timeout=60)

    assert re.search(r"http://127\.0\.0\.1:\d+/", announcement)
    assert (demo.returncode, rest) == (0, ("", ""))
    assert folders
    assert list(tmp_path.iterdir()) == []
