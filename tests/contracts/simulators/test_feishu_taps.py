"""What a person can send from a card in the Feishu simulator, and what they see of the app's answer over HTTP."""

import asyncio
import json

import pytest
from aiohttp import web

from nodgate_bot.sandbox.feishu import envelopes
from tests.contracts.simulators.feishu_kit import (
    APPROVED,
    DAY,
    NOTE,
    REQUEST,
    TOAST,
    button,
    card,
    div,
    form,
    plain,
    with_card,
)
from tests.support.ports import free_port

OPTIONS = [{"text": plain("A"), "value": "a"}]
SURVEY = card(
    form(
        NOTE | {"required": True, "default_value": "ok"},
        {"tag": "select_static", "name": "one", "options": OPTIONS},
        {"tag": "multi_select_static", "name": "many", "options": OPTIONS},
        {"tag": "checker", "name": "sure"},
        {"tag": "date_picker", "name": "day", "initial_date": "2027-01-15"},
    )
)


@pytest.fixture
def answering(feishu, serve):
    """Have taps come over HTTP, where a function answers them."""

    async def start(answer):
        async def handle(request):
            given = await answer(request)
            return given if isinstance(given, web.Response) else web.json_response(given)

        feishu.taps_over_http = True
        feishu.callback_url = await serve(handle)

    return start


def always(answer):
    return lambda _: asyncio.sleep(0, answer)


def test_feishus_own_vector_for_encryption():
    iv = bytes.fromhex("3f7ef0f9564898d80f10ed5106127a46")
    sealed = envelopes.encrypt("test key", b"hello world", iv)
    assert sealed == b'{"encrypt":"P37w+VZImNgPEO1RBhJ6RtKl7n6zymIbEG1pReEzghk="}'


def test_the_contracts_vector_for_a_signed_tap():
    tap = (
        b'{"schema":"2.0","header":{"event_id":"e1","token":"vt","event_type":"card.action.trigger","app_id":"'
        b'cli_1","tenant_key":"t1"},"event":{"operator":{"tenant_key":"t1","open_id":"ou_1"},"action":{"tag":"'
        b'button","value":{"t":"x"}}}}'
    )
    body = envelopes.encrypt("nodgate-test-key", tap, bytes(range(16)))
    signature = envelopes.sign("nodgate-test-key", body, "1800000000", "n1").headers["X-Lark-Signature"]
    assert signature == "93c0cc11d2b37156534e37d8ac4021270936a73c87187ae6c71cf4d59e73ca22"


async def test_a_tap_says_who_pressed_what_and_where(feishu, feishu_app):
    message = await feishu_app.post()
    tap = feishu.tap_event("ou_ann", message, "Approve", {"note": "同意"})
    assert tap["header"]["create_time"] == "1800000000000000"
    assert tap["event"]["operator"] == {
        "tenant_key": "t_home",
        "open_id": "ou_ann",
        "union_id": "on_ann",
        "user_id": "ann",
    }
    assert tap["event"]["context"] == {"open_message_id": message.message_id, "open_chat_id": "oc_ops"}
    action = tap["event"]["action"]
    assert (action["name"], action["value"], action["form_value"]) == ("approve", {"t": "x"}, {"note": "同意"})


async def test_an_outsider_taps_under_our_tenants_header_with_a_user_id_that_we_have_too(feishu, feishu_app):
    tap = feishu.tap_event("ou_olga", await feishu_app.post())
    assert tap["header"]["tenant_key"] == "t_home"
    assert tap["event"]["operator"] == {"tenant_key": "t_other", "open_id": "ou_olga", "user_id": "ann"}


async def test_a_tap_hides_the_user_id_without_its_scope(feishu, feishu_app):
    feishu.scopes.remove("contact:user.employee_id:readonly")
    assert "user_id" not in feishu.tap_event("ou_ann", await feishu_app.post())["event"]["operator"]


async def test_only_a_submit_button_may_lose_its_value(feishu, feishu_app):
    message = await feishu_app.post(card(form(), button("Other")))
    feishu.submits_value = False
    assert ["value" in feishu.tap_event("ou_ann", message, index)["event"]["action"] for index in (0, 1)] == [
        False,
        True,
    ]


async def test_a_form_sends_its_defaults_and_leaves_out_what_is_empty(feishu, feishu_app):
    tap = feishu.tap_event("ou_ann", await feishu_app.post(SURVEY), form={"many": None})
    assert tap["event"]["action"]["form_value"] == {"note": "ok", "many": None, "day": "2027-01-15 +0800"}


@pytest.mark.parametrize(
    ("filled", "said"),
    [
        ({"note": ""}, "empty"),
        ({"note": "x" * 11}, "so many"),
        ({"note": 1}, "cannot give"),
        ({"one": "b"}, "offers only"),
        ({"many": "a"}, "cannot give"),
        ({"many": ["a", "b"]}, "offers only"),
        ({"day": "2027-01-15"}, "cannot give"),
        ({"sure": "yes"}, "cannot give"),
        ({"other": "x"}, "has no"),
    ],
)
async def test_the_client_sends_only_what_a_person_could_enter(feishu, feishu_app, filled, said):
    message = await feishu_app.post(SURVEY)
    with pytest.raises(ValueError, match=said):
        feishu.tap_event("ou_ann", message, form=filled)


async def test_a_button_outside_the_form_does_not_send_it(feishu, feishu_app):
    message = await feishu_app.post(card(form(NOTE), button("Other")))
    with pytest.raises(ValueError, match="submits no form"):
        feishu.tap_event("ou_ann", message, "Other", {"note": "ok"})


async def test_a_link_or_a_disabled_button_does_not_call_the_app(feishu, feishu_app):
    link = button(behaviors=[{"type": "open_url", "default_url": "https://a.example"}])
    message = await feishu_app.post(card(link, button(disabled=True)))
    with pytest.raises(ValueError, match="No button"):
        feishu.tap_event("ou_ann", message, "Approve")


async def test_a_removed_button_is_found_only_on_a_stale_screen(feishu, feishu_app):
    message = await feishu_app.post()
    await feishu_app.patch(message)
    assert feishu.tap_event("ou_ann", message, stale=True)["event"]["action"]["name"] == "approve"
    with pytest.raises(ValueError, match="No button"):
        feishu.tap_event("ou_ann", message)


async def test_a_card_cannot_be_tapped_after_14_days(feishu, feishu_app, clock):
    message = await feishu_app.post()
    clock.time += 14 * DAY + 1
    with pytest.raises(ValueError, match="14 days"):
        feishu.tap_event("ou_ann", message)


async def test_an_answer_shows_its_toast_and_replaces_the_card(feishu, feishu_app, answering):
    await answering(always(TOAST | with_card(APPROVED)))
    message = await feishu_app.post()
    result = await feishu.tap("ou_ann", message)
    assert (result.ok, result.toast_type, feishu.toasts) == (True, "success", {"ou_ann": ["已批准"]})
    assert message.card == APPROVED


ANSWERS = {
    "empty": (dict, None),
    "500": (lambda: web.json_response(TOAST, status=500), 200671),
    "204": (lambda: web.Response(status=204), 200671),
    "redirect": (lambda: web.Response(status=302, headers={"Location": "/"}), 200671),
    "not JSON": (lambda: web.Response(text="ok"), 200672),
    "a card alone": (lambda: APPROVED, 200672),
    "a bare card": (lambda: TOAST | {"card": APPROVED}, 200672),
    "unknown toast": (lambda: {"toast": {"type": "danger", "content": "x"}}, 200672),
    "wordless toast": (lambda: {"toast": {"type": "info"}}, 200672),
    "bad card": (lambda: TOAST | with_card(card({"tag": "note"})), 200673),
    "large card": (lambda: with_card(card(div("x" * 30_000))), 200673),
    "1.0 card": (lambda: with_card({"elements": []}), 200830),
}


@pytest.mark.parametrize("name", ANSWERS)
async def test_an_empty_or_bad_answer_changes_nothing_and_is_not_asked_for_again(feishu, feishu_app, answering, name):
    answer, code = ANSWERS[name]
    asked = []
    await answering(lambda request: asyncio.sleep(0, asked.append(request) or answer()))
    message = await feishu_app.post()
    result = await feishu.tap("ou_ann", message)
    assert (result.error, result.toast, message.card, len(asked)) == (code, "", REQUEST, 1)


@pytest.mark.parametrize(("seconds", "code", "shown"), [(3, None, APPROVED), (3.01, 200341, REQUEST)])
async def test_an_answer_has_three_seconds(feishu, feishu_app, answering, clock, seconds, code, shown):
    async def slowly(_):
        clock.time += seconds
        return with_card(APPROVED)

    await answering(slowly)
    message = await feishu_app.post()
    assert ((await feishu.tap("ou_ann", message)).error, message.card) == (code, shown)


async def test_a_person_is_told_if_the_app_is_down_or_its_callback_unpublished(feishu, feishu_app):
    message = await feishu_app.post()
    feishu.taps_over_http = True
    feishu.callback_url = f"http://127.0.0.1:{free_port()}/"
    assert (await feishu.tap("ou_ann", message)).error == 200342
    feishu.callback_published = False
    assert (await feishu.tap("ou_ann", message)).error == 200340


async def test_a_card_is_locked_until_its_tap_is_answered(feishu, feishu_app, answering):
    message = await feishu_app.post()
    patches = []

    async def patch_first(_):
        patches.append(await feishu_app.patch(message))
        return {}

    await answering(patch_first)
    await feishu.tap("ou_ann", message)
    assert (patches[0]["code"], "11310; ErrMsg: card action is lock" in patches[0]["msg"]) == (230099, True)
    assert (await feishu_app.patch(message))["code"] == 0


async def test_both_taps_of_a_double_tap_are_open_at_once(feishu, feishu_app, answering):
    both = asyncio.Barrier(2)

    async def together(_):
        await both.wait()
        return TOAST

    await answering(together)
    results = await feishu.double_tap("ou_ann", await feishu_app.post())
    assert [result.toast for result in results] == ["已批准"] * 2


async def test_the_older_callback_is_neither_encrypted_nor_signed(feishu, feishu_app):
    body, headers = feishu.old_envelope(feishu.tap_event("ou_ann", await feishu_app.post()))
    assert (json.loads(body)["open_id"], list(headers)) == ("ou_ann", ["Content-Type"])


@pytest.mark.parametrize(("seconds", "echo", "saved"), [(1, True, True), (1.01, True, False), (0, False, False)])
async def test_an_address_is_saved_if_it_echoes_in_a_second(
    feishu, answering, clock, monkeypatch, seconds, echo, saved
):
    async def answer(_):
        clock.time += seconds
        return {"challenge": "known" if echo else "other"}

    await answering(answer)
    monkeypatch.setattr(feishu, "new_id", lambda _: "known")
    assert await feishu.verify_url() is saved
