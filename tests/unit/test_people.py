import pytest

from nodgate_engine.people import Actor, Address, Assertion, is_group, platform_of


@pytest.mark.parametrize(
    ("text", "parts", "group"),
    [
        ("slack:U0ANN", ("slack", "", "U0ANN"), False),
        ("slack-group:S1", ("slack", "group", "S1"), True),
        ("wecom-department:2", ("wecom", "department", "2"), True),
        ("wecom-tag:7", ("wecom", "tag", "7"), True),
        ("wecom-chat:ops", ("wecom", "chat", "ops"), False),
        ("ms-teams:29:1a-group:b", ("ms-teams", "", "29:1a-group:b"), False),
        ("ms-teams-group:G1", ("ms-teams", "group", "G1"), True),
    ],
)
def test_an_address_is_split_only_at_a_known_kind(text, parts, group):
    address = Address.of(text)

    assert (address, str(address)) == (parts, text)
    assert (platform_of(text), is_group(text)) == (parts[0], group)


@pytest.mark.parametrize("name", ["slack", "ann-group", "李娜"])
def test_a_persons_name_is_no_address(name):
    assert (Address.parse(name), platform_of(name), is_group(name)) == (None, "", False)


@pytest.mark.parametrize(
    ("actor", "kind", "chat_account"),
    [
        (Actor.from_chat(Address.of("ms-teams:A"), "signed"), "chat", "ms-teams:A"),
        (Actor.from_key("agent", None), "api", None),
        (Actor.from_console("ann", "password"), "console", None),
        (Actor.from_console("ann", "wecom", chat_account="wecom:ann"), "console", "wecom:ann"),
        (Actor.from_command_line("user:root"), "cli", None),
        (Actor.from_system("system:x", "ed25519", Assertion(system="s", account="x", external_id="1")), "system", None),
        (Actor.from_policy("policy:default", "auto"), "policy", None),
    ],
)
def test_an_actor_keeps_its_kind_when_it_is_stored(actor, kind, chat_account):
    stored = Actor.model_validate_json(actor.model_dump_json())

    assert (stored.kind, stored.chat_account) == (kind, chat_account)
