from slack_sdk.errors import SlackApiError


def plain(text):
    return {"type": "plain_text", "text": text}


def section(text, **options):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, **options}}


def button(action_id="approve", **fields):
    return {"type": "button", "action_id": action_id, "text": plain("Approve"), "value": "v1", **fields}


def actions(*elements):
    return {"type": "actions", "elements": list(elements)}


async def error_of(call):
    try:
        await call
    except SlackApiError as error:
        return error.response["error"]
    return None
