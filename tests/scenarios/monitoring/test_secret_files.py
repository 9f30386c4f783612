"""`${NAME}` from the file that `NAME_FILE` names."""

import os

import pytest

from nodgate_bot.config import load_config
from nodgate_bot.config.redaction import Redactor
from nodgate_bot.reload.reloader import Reloader, Watch
from nodgate_engine.workflow.document import BadFile

SECRET = "密钥-${OTHER}-0123456789"


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "nodgate.yml"
    path.write_text("people: {ann: {}}\npolicies: {default: {approvers: [ann]}}\nsigning_keys: ['${KEY}']\n")
    return path


@pytest.mark.parametrize("written", [SECRET, f"{SECRET}\n", f"\ufeff{SECRET}\r\n\r\n"])
def test_a_secret_is_read_whatever_wrote_its_file(config, written):
    config.with_name("key").write_bytes(written.encode())
    for path in ("key", str(config.with_name("key"))):
        loaded = load_config(config, {"KEY_FILE": path})
        assert loaded.signing_keys[0].get_secret_value() == SECRET
    assert Redactor(loaded)(SECRET) == "[redacted]"


@pytest.mark.parametrize(
    ("content", "environment", "message"),
    [
        (b"x", {"KEY": SECRET}, "both KEY and KEY_FILE are set"),
        (b"x", {"KEY_FILE": SECRET}, "KEY_FILE does not name a file"),
        (b"x", {"KEY_FILE": SECRET * 500}, "KEY_FILE does not name a file"),
        (b"x", {"KEY_FILE": "pipe"}, "KEY_FILE does not name a file"),
        (b"\r\n", {}, "the file in KEY_FILE is empty"),
        (SECRET.encode("utf-16"), {}, "KEY_FILE: the file is not UTF-8"),
        (b"x" * (2**20 + 1), {}, "KEY_FILE: the file is over the limit"),
        (f"{SECRET}\nmore".encode(), {}, "on one line"),
    ],
    ids=["both", "missing", "long name", "pipe", "empty", "utf-16", "huge", "two lines"],
)
def test_a_bad_file_is_refused_at_its_line_without_showing_a_secret(config, content, environment, message):
    config.with_name("key").write_bytes(content)
    os.mkfifo(config.with_name("pipe"))
    with pytest.raises(BadFile) as refusal:
        load_config(config, {"KEY_FILE": "key"} | environment)
    (fault,) = refusal.value.faults
    assert (fault.line, message in fault.message, SECRET in str(fault)) == (3, True, False)


async def test_a_rewritten_file_is_taken_and_a_lost_one_leaves_the_old_value(lite):
    async def statuses():
        for _ in range(2):
            await watch.look()
        return [(await lite.call("GET", "/api/workflows", key=name)).status for name in ("old", "new")]

    file = lite.folder / "agent-key"
    file.write_text(lite.key("old"))
    (lite.folder / ".env").write_text("AGENT_KEY_FILE=agent-key")
    await lite.start(api_keys={"agent": {"key": "${AGENT_KEY}"}})
    path = lite.folder / "nodgate.yml"
    watch = Watch(Reloader(lite.parts, path, load_config(path)))
    assert await statuses() == [200, 401]

    file.write_text(lite.key("new") + "\n")
    assert await statuses() == [401, 200]

    file.unlink()
    assert await statuses() == [401, 200]
    assert (await lite.call("GET", "/readyz")).body["config"] == "not reloaded"
