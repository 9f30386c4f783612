"""A value stays a value wherever it lands, and credentials go to one address."""

import json
from urllib.parse import parse_qsl, unquote

import pytest
from yarl import URL

from nodgate_bot.outbound import new_session
from nodgate_engine.errors import StepError
from tests.support.receiver import Receiver

AWKWARD = '../a b?c=d&e#f%2F+"\\ <报告> {{ x }}'


@pytest.mark.parametrize(("x", "template"), [(AWKWARD, "{{ x }}"), ({AWKWARD: [AWKWARD]}, "${{ x }}")])
async def test_a_value_is_one_path_segment_and_one_query_value(lite, send, x, template):
    await send(x, path=template, query={"q": template})
    path, query = lite.other.received[0].path.split("?")
    (segment,), ((_, value),) = path.split("/")[1:], parse_qsl(query)
    assert unquote(segment) == value
    assert (value if x == AWKWARD else json.loads(value)) == x


async def test_a_value_cannot_climb_the_path_or_start_a_header(lite, send):
    with pytest.raises(StepError, match="somewhere else"):
        await send("..", path="/orders/{{ x }}/cancel")
    for x in ("a\r\nX-Admin: 1", "⟦\r\nX-Admin: 1", "\0"):
        with pytest.raises(StepError, match="line break"):
            await send(x, headers={"X-Note": "{{ x }}"})
    with pytest.raises(StepError, match="cannot set"):
        await send(headers={"Host": "other.example"})
    await send(AWKWARD, headers={"X-Note": "{{ x }}"})
    assert [each.headers["X-Note"] for each in lite.other.received] == [AWKWARD]


async def test_a_value_stays_text_in_every_kind_of_body(lite, send):
    for body, kind, read, expected in [
        ({"a": "{{ x }}"}, None, json.loads, {"a": AWKWARD}),
        ('{"a": "{{ x }}", "b": {{ x | json }}, "c": {{ x }}}', None, json.loads, dict.fromkeys("abc", AWKWARD)),
        ('{% assign y = x %}\n{% assign z = y %}\n{"a": "{{ z }}"}', None, json.loads, {"a": AWKWARD}),
        ("[1, {{ x }}]", None, json.loads, [1, AWKWARD]),
        ("[INFO] {{ x }}", None, str, f"[INFO] {AWKWARD}"),
        ("a={{ x }}&b=1", "application/x-www-form-urlencoded", parse_qsl, [("a", AWKWARD), ("b", "1")]),
        ("<a>{{ x }}</a>", "text/xml", lambda text: text.count("<"), 2),
    ]:
        await send(AWKWARD, body=body, headers={"Content-Type": kind} if kind else {})
        assert read(lite.other.received[-1].body.decode()) == expected


async def test_credentials_go_to_the_connectors_address_alone_even_on_a_redirect(lite, send):
    base = f"{lite.other.url}/v1"
    lite.write_config(connectors={"other": {"url": base, "headers": {"Authorization": "Bearer hunter2hunter2"}}})
    async with Receiver() as elsewhere:
        for url in (elsewhere.url, f"{base}0", f"{base}/%2e%2e/v2", f"{lite.other.url}@{elsewhere.url[7:]}/v1"):
            with pytest.raises(StepError, match="lead"):
                await send(url, url="{{ x }}")
        lite.other.answer("/v1/next", (307, {}, {"Location": elsewhere.url}))
        reply = await send(f"{base}/next?page=2", url="{{ x }}")
        assert (reply.verdict, elsewhere.received) == ("refused", [])
    (request,) = lite.other.received
    assert (request.path, request.headers["Authorization"]) == ("/v1/next?page=2", "Bearer hunter2hunter2")


async def test_a_login_in_the_address_is_sent_unless_a_header_replaces_it(lite, send):
    lite.write_config(connectors={"other": {"url": str(URL(lite.other.url).with_user("u").with_password("p"))}})
    await send()
    await send(headers={"authorization": "Bearer step"})
    assert [each.headers.getall("Authorization") for each in lite.other.received] == [["Basic dTpw"], ["Bearer step"]]


async def test_without_a_connector_only_allowed_hosts_are_reached(lite, send):
    host = lite.other.url.removeprefix("http://")
    lite.write_config(allowed_hosts=[host])
    async with Receiver() as elsewhere:
        for url in (elsewhere.url, f"http://{host}@{elsewhere.url[7:]}", f"http://u@{host}", f"ftp://{host}", ""):
            with pytest.raises(StepError, match="allowed_hosts"):
                await send(url, via=None, url="{{ x }}")
    assert (await send(via=None, url=lite.other.url)).verdict == "succeeded"


async def test_loopback_is_not_sent_through_a_proxy(lite, monkeypatch):
    async with Receiver() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        async with new_session() as session, session.get(lite.other.url):
            assert (len(lite.other.received), proxy.received) == (1, [])


async def test_an_http_step_cannot_borrow_the_chat_apps_token(lite, send):
    with pytest.raises(StepError, match="only Slack's own steps can use the Slack app's token"):
        await send(via="slack:app", path="auth.test")

    assert lite.slack.calls == []
