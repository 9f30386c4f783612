"""The `errcode`s that need more than reporting."""

STALE_TOKEN = (40001, 40014, 42001)
BUSY = (-1, 6000, 45033, 45035, 45036)
UNTRUSTED_ADDRESS = 60020
RATE_LIMITED = 45009
RATE_LIMIT_WAIT = 62.0
TASK_ID_USED = 42014
NO_SUCH_MEMBER = (40003, 46004, 50002, 60011, 60021, 60111)
NO_SUCH_TAG = (40068,)
NO_PERMISSION = (48001, 48002)
BAD_MESSAGE = (40008, 40039, 40058, 40063, 40201, 44004, 45002, 45034, *range(42014, 42052))
ROBOT_TOO_FREQUENT = 846607
NOT_SUBSCRIBED = 846609

FIXES = {
    40001: "check `wecom.secret`",
    40091: "check `wecom.secret`",
    40013: "check `wecom.corp_id`",
    40056: "check `wecom.agent_id`",
    43012: "set the app's callback URL",
    60020: "add this server's address to the app's trusted IPs",
    81013: "check the userid, and that the member can see the app",
    93019: "check `wecom.robot.bot_id`",
    853000: "check `wecom.robot.secret`",
}
