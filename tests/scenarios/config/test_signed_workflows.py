"""With `workflow_signers`, only the files in a signed list load."""

import json

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from typer.testing import CliRunner

from nodgate_bot.cli import app
from nodgate_bot.config import load_config
from nodgate_bot.reload.reloader import Reloader, Watch
from nodgate_engine.values import sha256
from nodgate_engine.workflow.document import BadFile
from tests.support.flows import GATE, GATED_WRITE, flow, post, written

EDITED = flow(GATE, post("edited"), top="description: 已修改")


def nodgate(*arguments, typed=None):
    return CliRunner().invoke(app, list(map(str, arguments)), input=typed)


def key_file(path, key=None, passphrase=None):
    lock = serialization.BestAvailableEncryption(passphrase) if passphrase else serialization.NoEncryption()
    key = key or Ed25519PrivateKey.generate()
    path.write_bytes(key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock))
    return path


def sign(rig, holder="release"):
    key = rig.folder / f"{holder}.pem"
    done = nodgate("sign", rig.folder / "workflows", "--private-key", key if key.exists() else key_file(key))
    assert done.exit_code == 0, done.exception
    return done.stdout.strip()


def check(rig):
    done = nodgate("check", "--config", rig.write_config())
    return done.exit_code, done.stdout


def loaded(rig):
    return {name for name, each in rig.engine.config.workflows.items() if each.definition}


@pytest.fixture
def signed(lite):
    lite.write_workflows(test=GATED_WRITE)
    lite.write_config(workflow_signers=[sign(lite)])
    return lite


async def watched(rig):
    """Starts the gateway, and gives a function that has it notice edits as `serve` does."""
    await rig.start()
    path = rig.folder / "nodgate.yml"
    watch = Watch(Reloader(rig.parts, path, load_config(path)))

    async def notice():
        await watch.look()
        await watch.look()

    await notice()
    return notice


@pytest.mark.parametrize(
    ("change", "name", "fault"),
    [
        (lambda path: path.write_text(EDITED, encoding="utf-8"), "test", "the file has changed since it was signed"),
        (lambda path: path.rename(path.with_stem("改名")), "改名", "no file of this name is in the signed list"),
        (lambda path: path.with_stem("new").write_text(GATED_WRITE), "new", "no file of this name"),
    ],
    ids=["edited", "renamed", "unlisted"],
)
async def test_a_file_outside_the_signed_list_is_disabled_until_it_is_signed(signed, change, name, fault):
    notice = await watched(signed)
    change(signed.folder / "workflows/test.yaml")

    await notice()
    assert name not in loaded(signed)
    notice = await watched(signed)
    assert name not in loaded(signed)
    assert "report" in loaded(signed)
    refused = await signed.call("POST", f"/api/workflows/workflow/{name}/run", {"inputs": {}})
    assert 400 <= refused.status < 500
    code, said = check(signed)
    assert code == 1
    assert f"{name}.yaml:1: {fault}" in said

    sign(signed)
    await notice()
    await signed.answer(await signed.run(name))
    assert len(written(signed)) == 1


def add_an_entry(rig, path):
    rig.write_workflows(new=EDITED)
    listed = json.loads(path.read_text())
    listed["workflows"]["new.yaml"] = sha256(EDITED)
    path.write_text(json.dumps(listed))


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda rig, path: path.unlink(), "cannot read the file"),
        (lambda rig, path: path.write_text(path.read_text()[:80]), "damaged"),
        (lambda rig, path: path.write_text("[" * 100_000), "damaged"),
        (lambda rig, path: path.write_text(" " * 2**21), "over the limit"),
        (lambda rig, path: path.write_text(json.dumps(json.loads(path.read_text()) | {"signature": ""})), "altered"),
        (add_an_entry, "altered"),
        (lambda rig, path: sign(rig, "stranger"), "not in `workflow_signers`"),
    ],
    ids=["missing", "cut", "nested", "huge", "unsigned", "extended", "another key"],
)
async def test_without_a_sound_list_no_workflow_loads(signed, spoil, fault):
    notice = await watched(signed)
    assert loaded(signed) == {"report", "test"}
    spoil(signed, signed.folder / "workflows/signed.json")

    await notice()

    assert loaded(signed) == set()
    code, said = check(signed)
    assert (code, said.count("signed.json:1: no workflow loads")) == (1, 1)
    assert fault in said


async def test_removing_a_signer_stops_new_runs_and_lets_waiting_ones_finish(signed):
    (old,), new = signed.config["workflow_signers"], sign(signed, "successor")
    sign(signed)
    signed.write_config(workflow_signers=[new, old])
    notice = await watched(signed)
    waiting = await signed.run()

    signed.write_config(workflow_signers=[new])
    await notice()

    assert loaded(signed) == set()
    assert (await signed.answer(waiting))["outcome"] == "succeeded"


def test_a_bom_and_crlf_leave_the_signature_good(signed):
    signed.write_workflows(报告=EDITED)
    sign(signed)
    for path in (signed.folder / "workflows").iterdir():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))

    assert check(signed)[0] == 0


@pytest.mark.parametrize("signers", [[], ["not a key"], ["密钥"], ["AAAA"]])
def test_signers_that_are_not_public_keys_are_refused(lite, signers):
    with pytest.raises(BadFile, match="workflow_signers"):
        load_config(lite.write_config(workflow_signers=signers))


def test_a_refusal_to_sign_names_the_cause_and_keeps_the_old_list(signed):
    folder = signed.folder / "workflows"
    before = (folder / "signed.json").read_bytes()
    locked = key_file(signed.folder / "locked.pem", passphrase=b"open sesame")
    other_kind = key_file(signed.folder / "ec.pem", ec.generate_private_key(ec.SECP256R1()))

    def refusal(key, where=folder, typed="open sesame\n"):
        return str(nodgate("sign", where, "--private-key", key, typed=typed).exception)

    assert "not an Ed25519 private key" in refusal(other_kind)
    assert "not an Ed25519 private key" in refusal(folder / "test.yaml")
    assert "cannot read the file" in refusal(folder / "absent.pem")
    assert "passphrase does not open" in refusal(locked, typed="wrong\n")
    assert "there is no .yaml file" in refusal(locked, folder / "absent")
    signed.write_workflows(test="steps: [")
    assert "test.yaml:1" in refusal(locked)
    assert (folder / "signed.json").read_bytes() == before

    signed.write_workflows(test=EDITED)
    done = nodgate("sign", folder, "--private-key", locked, typed="open sesame\n")
    signed.write_config(workflow_signers=[done.stdout.split()[-1]])
    assert check(signed)[0] == 0
