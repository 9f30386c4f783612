"""One team beside the rig's unnamed one. Cat approves for HR, and Lina is its operator."""

from sqlalchemy import select

from nodgate_engine.store import tables
from tests.support.rig import merge_config, workflow

TEAM = {
    "workflows": ["hr-*"],
    "policies": ["hr"],
    "connectors": ["hris"],
    "api_keys": ["hr-agent", "hr-monitor", "cat"],
    "roles": {"operator": ["lina"]},
}
GATE = '- {name: review, type: waitForApproval, with: {message: "Go on?\\nIt is due."}}\n'


def write(connector="hris", more=""):
    return f"- {{name: send, type: http, connector-id: '{connector}', with: {{method: POST, path: /pay}}{more}}}\n"


def without_teams(rig):
    """HR's policy, connector and keys, before any team lists them."""
    return {
        "policies": {"hr": {"approvers": ["cat"], "notify": ["slack:approvers"]}},
        "connectors": {"hris": {"url": f"{rig.other.url}/hris"}},
        "api_keys": {
            "hr-agent": {"key": rig.key("hr-agent"), "scopes": ["run", "read"]},
            "hr-monitor": {"key": rig.key("hr-monitor"), "scopes": ["read-all"]},
        },
    }


def with_team(rig, **changes):
    return merge_config(without_teams(rig) | {"teams": {"hr": TEAM}}, changes)


async def start(rig, steps=None, **changes):
    """A gateway with the team, whose workflow `hr-raise` has these steps."""
    rig.write_workflows(**{"hr-raise": workflow(steps or GATE + write())})
    rig.reader = "hr-monitor"
    return await rig.start(**with_team(rig, **changes))


async def policies_asked(rig, run):
    requests = tables.requests.c
    asked = select(requests.policy, requests.state).where(requests.run_id == run).order_by(requests.version)
    return [(row["policy"], row["state"]) for row in await rig.rows(asked)]


async def team_of(rig, run):
    return (await rig.rows(select(tables.runs.c.team).where(tables.runs.c.id == run)))[0]["team"]


def paths_called(rig):
    return [each.path for each in rig.other.received]
