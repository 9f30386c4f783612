"""`nodgate doctor --find`. An open_id belongs to one app, so Feishu's own screens cannot show it."""

from functools import partial

from nodgate_bot.doctor.platforms import FoundId
from nodgate_bot.platforms.feishu.client import FeishuClient, Json
from nodgate_bot.platforms.feishu.directory import Contacts, if_in_scope
from nodgate_bot.platforms.feishu.roster import FeishuRoster
from nodgate_bot.platforms.roster import Account, Retrier, folded
from nodgate_engine.names import outline
from nodgate_engine.people import Address


async def find(api: FeishuClient, retrier: Retrier, text: str) -> list[FoundId]:
    """The people, chats, departments and user groups with this in their names, or the person with this email."""
    roster = FeishuRoster(api, retrier)
    if "@" in text and (owners := await roster.by_email(folded(text), ask=True)):
        return list(map(_person, owners))
    found = list(map(_person, await roster.everyone()))
    for id_, name in (await roster.departments()).items():
        found.append(FoundId(Address("feishu", "department", id_), name, "a department"))
    for chat in await if_in_scope(retrier.until_answered(partial(_chats, api))) or ():
        found.append(FoundId(Address("feishu", "", chat["chat_id"]), str(chat.get("name") or ""), "a group chat"))
    contacts = Contacts(api)
    for id_ in (await retrier.until_answered(contacts.range))["group_ids"]:
        group = await if_in_scope(retrier.until_answered(partial(contacts.group, id_))) or {}
        found.append(FoundId(Address("feishu", "group", id_), str(group.get("name") or ""), "a user group"))
    # A text with no letter or digit would be in every outline.
    wanted = outline(text)
    return [each for each in found if (wanted in outline(each.name) if wanted else text in each.name)]


def _person(account: Account) -> FoundId:
    """With what tells namesakes apart, as a wrong id would give one the other's vote."""
    facts = [*account.emails[:1], *([] if account.known.status == "active" else [account.known.status])]
    return FoundId(account.address, account.known.name, "a person" + (f" ({', '.join(facts)})" if facts else ""))


async def _chats(api: FeishuClient) -> list[Json]:
    """Those that the bot is in."""
    return [chat async for chat in api.pages("im/v1/chats", page_size=100)]
