"""A gateway with the teams `hr` and `pay`, beside the unnamed one, and one gated write in each.

Cat is hr's admin, Lina its operator and auditor, and Eve pay's admin. Ann runs the gateway. Bob is the operator and
auditor of the unnamed team, and he and Ann approve for everyone.
"""

from tests.support.rig import PASSWORD_HASH, merge_config, workflow

WRITES = "/admin/switches/writes"
CHAT = "/admin/switches/external-resume"
_KEYS = {"hr": "hr-agent", "pay": "pay-agent", "": "agent"}
_CHANNELS = {"hr": "C0HR", "pay": "C0PAY", "": "C0OPS"}


def _gated_write(team):
    return workflow(f"""
    - {{name: review, type: waitForApproval, with: {{message: "Go ahead in {team or "none"}?"}}}}
    - {{name: act, type: http, connector-id: {team or "other"}, with: {{method: POST, path: /{team or "none"}}}}}
    """)


async def start(rig, *, quorum=1, **changes):
    config = {
        "people": {
            "eve": {"slack": "U0EVE", "password_hash": PASSWORD_HASH},
            "bob": {"roles": ["operator", "auditor"]},
        },
        "teams": {
            "hr": {"roles": {"admin": ["cat"], "operator": ["lina"], "auditor": ["lina"]}},
            "pay": {"roles": {"admin": ["eve"]}},
        },
    }
    for team in ("hr", "pay"):
        rig.slack.add_channel(_CHANNELS[team], team)
        key = _KEYS[team]
        own = {
            "policies": {
                f"{team}-rule": {"approvers": ["ann", "bob"], "quorum": quorum, "notify": [f"slack:{_CHANNELS[team]}"]}
            },
            "connectors": {team: {"type": "http", "url": rig.other.url}},
            "api_keys": {key: {"key": rig.key(key), "scopes": ["run", "read"]}},
            "teams": {
                team: {
                    "workflows": [f"{team}-*"],
                    "policies": [f"{team}-rule"],
                    "connectors": [team],
                    "api_keys": [key],
                }
            },
        }
        config = merge_config(config, own)
    rig.write_workflows(**{f"{team or 'none'}-act": _gated_write(team) for team in _KEYS})
    await rig.start(**merge_config(config, changes))


async def ask(rig, team):
    """Start the team's workflow, and return the run with its card in Slack."""
    earlier = len(rig.slack.messages(_CHANNELS[team]))
    run = await rig.run(f"{team or 'none'}-act", key=_KEYS[team])
    return run, await rig.slack_card(_CHANNELS[team], earlier)


async def approve(rig, team):
    run, card = await ask(rig, team)
    await rig.slack.tap("U0BOB", card, "approve")
    await rig.settle()
    return run, card


async def execution(rig, team, run):
    return (await rig.call("GET", f"/api/workflows/executions/{run}", key=_KEYS[team])).body


def written(rig):
    return sorted(each.path for each in rig.other.writes)
