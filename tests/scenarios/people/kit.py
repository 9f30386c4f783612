"""Runs an import against the simulators, on a clock that moves instead of sleeping."""

from ruamel.yaml import YAML

from nodgate_bot import people_import
from nodgate_bot.config import load_config
from nodgate_bot.platforms.roster import Retrier
from nodgate_bot.sandbox.feishu.tenant import Department, UserGroup


async def imported(rig, *sources, **options):
    async def sleep(seconds):
        rig.clock.ahead += seconds

    rig.waits = []
    wanted = people_import.Import(list(map(str, sources)), **options)
    return await people_import.run(load_config(rig.write_config()), wanted, Retrier(rig.waits.append, rig.clock, sleep))


def sheet(rig, content):
    path = rig.folder / "hr.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def hire(rig, name, email=None, slack=None, wecom=None, **more):
    if slack:
        rig.slack.add_user(slack, name, email=email)
    if wecom:
        rig.wecom.add_user(wecom, name, **more).company_email = email or ""


def accounts(proposal):
    """Each new entry's ids, as a reader of the printed YAML finds them."""
    entries = YAML(typ="safe").load(proposal.as_yaml())["people"]
    return {
        key: [entry[each] for each in ("slack", "wecom", "feishu") if each in entry] for key, entry in entries.items()
    }


def add_finance(rig):
    """In Feishu: Cat is two levels below Finance, which is in the user group g1 with Eve."""
    feishu = rig.feishu
    feishu.departments |= {
        "od-finance": Department("Finance"),
        "od-payables": Department("Payables", "od-finance"),
        "od-asia": Department("Asia", "od-payables"),
    }
    feishu.users["ou_cat"].departments = ["od-asia"]
    feishu.groups["g1"] = UserGroup("Auditors", ["ou_eve"], ["od-finance"])
