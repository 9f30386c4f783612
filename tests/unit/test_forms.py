"""Forms drawn from a schema, filled in as a browser would, and read back."""

from html.parser import HTMLParser

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from hypothesis import given, settings
from hypothesis import strategies as st
from multidict import MultiDict
from playwright.async_api import async_playwright, expect

from nodgate_bot import words
from nodgate_bot.console import html as console_html
from nodgate_bot.console import protection
from nodgate_bot.console.forms import Form
from nodgate_engine.values import dump_json
from nodgate_engine.workflow import schemas
from tests.support import needs

SAY = words.Words("en", None)
FIELDS = console_html.environment().from_string('{% from "forms/fields.html" import fields %}{{ fields(form) }}')
TEXT, LINE, WHOLE = {"type": "string"}, {"type": "string", "maxLength": 80}, {"type": "integer"}
MARKUP = '"></textarea><img src=x onerror=alert(1)>'


def record(properties, *required, **more):
    return {"type": "object", "properties": properties, "required": list(required), **more}


def many(items, **more):
    return {"type": "array", "items": items, **more}


class Page(HTMLParser):
    """The tags of a drawn form, and what a browser would send for it."""

    def __init__(self, form):
        super().__init__()
        self.tags, self.sent, self._open = [], MultiDict(), None
        self.feed(FIELDS.render(form=form).replace("\r\n", "\n").replace("\r", "\n"))

    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        self.tags.append({"tag": tag, **found})
        if tag in ("textarea", "select"):
            self._open = (tag, found["name"])
            self.sent[found["name"]] = ""
        elif tag == "option" and "selected" in found:
            self.sent[self._open[1]] = found["value"]
        elif tag == "input" and "name" in found and (found["type"] not in ("radio", "checkbox") or "checked" in found):
            self.sent.add(found["name"], found["value"].replace("\n", ""))

    def handle_data(self, data):
        if self._open and self._open[0] == "textarea":
            self.sent[self._open[1]], self._open = data.removeprefix("\n"), None

    def typing(self, typed):
        posted = MultiDict((name, text) for name, text in self.sent.items() if name not in typed)
        for name, texts in typed.items():
            posted.extend((name, text) for text in ([texts] if isinstance(texts, str) else texts))
        return posted

    def by_id(self, name):
        return next(tag for tag in self.tags if tag.get("id") == name)


def submit(schema, typed, values=None):
    form = Form(schema, SAY, values)
    return form.read(Page(Form(schema, SAY, values)).typing(typed)), form


SHAPES = {
    "text": (TEXT, "two\nlines", "two\nlines"),
    "date": (TEXT | {"format": "date"}, "2030-01-31", "2030-01-31"),
    "big integer": (WHOLE, " 12345678901234567890123 ", 12345678901234567890123),
    "full-width digits": (WHOLE, "\uff14\uff12", 42),
    "number": ({"type": "number"}, "-.5e1", -5.0),
    "boolean": ({"type": "boolean"}, "false", False),
    "nullable boolean": ({"type": ["boolean", "null"]}, "null", None),
    "nullable by anyOf": ({"anyOf": [WHOLE, {"type": "null"}]}, "7", 7),
    "look-alike values": ({"enum": [1, "1", {"a": []}]}, "1", "1"),
    "long enum": ({"enum": list(range(300))}, "299", 299),
    "titled": ({"oneOf": [{"const": [1], "title": "One"}, {"const": 2, "title": "Two"}]}, "0", [1]),
    "multiple choice": (many({"enum": ["a", "b", "c"]}), ["", "a", "c"], ["a", "c"]),
    "reference": ({"$ref": "#/$defs/a~1b"}, "3", 3),
    "allOf": ({"allOf": [{"minimum": 1}, {"$ref": "#/$defs/a~1b"}]}, "3", 3),
    "union": ({"type": ["string", "integer"]}, '"3"', "3"),
    "map": ({"type": "object", "additionalProperties": WHOLE}, '{"a": 1}', {"a": 1}),
    "tuple": ({"type": "array", "prefixItems": [WHOLE, TEXT]}, '[1, "a"]', [1, "a"]),
    "anything": (True, "\ufeffnull", None),
}


@pytest.mark.parametrize(("shape", "typed", "value"), SHAPES.values(), ids=SHAPES)
def test_each_shape_is_read_as_its_type_and_left_out_when_empty(shape, typed, value):
    schema = record({"x": shape}, **{"$defs": {"a/b": WHOLE}})
    values, form = submit(schema, {"f.x": typed})
    assert (dump_json(values), form.problems) == (dump_json({"x": value}), {})
    assert schemas.problems(schema, values) == {}
    assert submit(schema, {})[0] == {}
    assert submit(schema, {"f.x": ""}, values)[0] == {}


@pytest.mark.parametrize(
    ("shape", "typed"),
    [(WHOLE, "1.5"), (WHOLE, "1_0"), (WHOLE, "9" * 5000), ({"type": "number"}, "1e999"), ({}, "{"), ({}, "NaN")],
    ids=lambda each: str(each)[:20],
)
def test_what_cannot_be_read_is_kept_and_tied_to_its_error(shape, typed):
    values, form = submit(record({"x": shape}, "x"), {"f.x": typed})
    said = form.problems
    form.blame({"x": "is required"})
    page = Page(form)
    assert (values, list(said), form.problems, page.sent["f.x"]) == ({}, ["f.x"], said, typed)
    assert page.by_id("f.x")["aria-invalid"] == "true"
    assert page.by_id(page.by_id("f.x")["aria-describedby"].split()[-1])["class"] == "error"


def test_options_and_rows_that_were_never_offered_are_refused():
    schema = record({"pick": {"enum": ["a"]}, "rows": many(WHOLE)})
    for rows in ("x", " ".join(map(str, range(101)))):
        assert list(submit(schema, {"f.pick": "b", "f.rows": rows})[1].problems) == ["f.pick", "f.rows"]


def test_defaults_prefill_and_a_cleared_one_does_not_come_back():
    optional = record({"port": WHOLE | {"default": 80}, "host": TEXT}, "host")
    schema = record({"a": TEXT | {"default": "hi"}, "in": record({"n": WHOLE | {"default": 1}}), "proxy": optional})
    assert submit(schema, {})[0] == {"a": "hi", "in": {"n": 1}}
    assert submit(schema, {"f.a": ""})[0]["a"] == ""
    assert submit(schema, {}, {})[0] == {}


def test_an_edit_keeps_the_line_ends_and_invisible_characters_around_it():
    values = {"a": "one\u200b\r\ntwo", "b": "‹U+200B›"}
    typed = {"f.a": "one‹U+200B›\ntwo!", "f.b": "‹U+200B›!"}
    assert submit(record({"a": TEXT, "b": TEXT}), typed, values)[0] == {"a": "one\u200b\r\ntwo!", "b": "‹U+200B›!"}


def test_removing_a_row_leaves_the_others_exactly_as_they_were():
    schema, values = record({"r": many(TEXT)}), {"r": ["gone", "a\rb", ""]}
    form = Form(schema, SAY, values)
    assert not form.regrow(Page(form).sent)
    assert form.regrow(Page(form).typing({"f.:remove": "f.r.0"}))
    assert form.regrow(Page(form).typing({"f.:add": "f.r"}))
    assert form.regrow(Page(form).typing({"f.:add": "f.r", "f.r.3": "new"}))
    assert Form(schema, SAY, values).read(Page(form).sent) == {"r": ["a\rb", "", "new"]}


def test_the_engines_problems_land_on_the_innermost_field():
    schema = record({"r": many(record({"n": WHOLE | {"minimum": 1}, "s": TEXT}, "s")), "top": TEXT}, "top")
    values, form = submit(schema, {"f.r": "0", "f.r.0.n": "0"})
    form.blame(schemas.problems(schema, values) | {"": "All wrong.", "other": "is required"})
    assert form.problems == {
        "f.r.0.n": "Enter 1 or more.",
        "f.r.0.s": "This is required.",
        "f.top": "This is required.",
        "": "All wrong. `other`: This is required.",
    }


def test_recursion_depth_and_size_end_in_json_that_can_still_be_answered():
    tree = record({name: {"$ref": "#"} for name in "abcdefgh"} | {"n": WHOLE})
    assert submit(tree, {"f.a.b": '{"n": 1}'})[0] == {"a": {"b": {"n": 1}}}
    assert max(name.count(".") for name in Page(Form(tree, SAY)).sent) == 2
    deep = {"n": 1}
    for _ in range(30):
        deep = {"a": deep}
    assert max(name.count(".") for name in Page(Form(tree, SAY, deep)).sent) == 6
    assert Page(Form(record({"r": many(WHOLE)}), SAY, {"r": [1] * 101})).by_id("f.r")["class"] == "json"
    wide = record({f"p{index}": WHOLE for index in range(501)})
    assert submit(wide, {"f.:all": '{"p1": 1}'})[0] == {"p1": 1}
    assert submit(wide, {"f.:all": "[]"})[1].problems
    grid = record({"r": many(many(WHOLE))})
    keys = " ".join(map(str, range(100)))
    form = submit(grid, {"f.r": keys} | {f"f.r.{row}": keys for row in range(100)})[1]
    assert form.problems
    assert len(Page(form).sent) < 2000


def test_every_text_is_escaped_and_every_name_is_its_own():
    names = ["a.b", "a b", "a~2e~b", "金额", "", MARKUP, "csrf"]
    titled = {"title": MARKUP, "description": MARKUP}
    schema = record(dict.fromkeys(names, LINE | titled) | {"e": {"enum": [MARKUP]}, "t": TEXT})
    form = Form(schema, SAY, dict.fromkeys(schema["properties"], MARKUP))
    form.blame({"t": MARKUP, "": MARKUP})
    page = Page(form)
    assert "img" not in {tag["tag"] for tag in page.tags}
    assert len({name for name in page.sent if name.startswith("f.")}) == len(names) + 2


def test_a_note_is_labelled():
    form = Form(record({"reason": LINE, "comment": TEXT | {"title": "Why"}}), SAY)
    drawn = [(each.label, Page(form).by_id(each.name)["rows"]) for each in form.controls]
    assert drawn == [("Note", "2"), ("Why", "2")]


texts = st.text(st.sampled_from('a \r\n\t\0\u200b\x85\ufeff<&"中'), max_size=6) | st.text(max_size=4)
numbers = st.integers() | st.floats(allow_nan=False, allow_infinity=False)
anything = st.recursive(
    st.none() | st.booleans() | numbers | texts, lambda each: st.lists(each, max_size=2), max_leaves=3
)
leaves = st.one_of(
    st.tuples(st.sampled_from([TEXT, LINE, TEXT | {"format": "date"}]), texts),
    st.tuples(st.just({"type": ["number", "null"]}), numbers | st.none()),
    st.lists(anything, min_size=1, max_size=7).map(lambda values: ({"enum": values}, values[-1])),
    st.tuples(st.just(many({"enum": [1, 2, 3]})), st.lists(st.integers(1, 4), max_size=3)),
    st.tuples(st.sampled_from([TEXT, WHOLE, {}, {"type": "boolean"}, many(TEXT), record({"a": TEXT}, "a")]), anything),
)


def records(inner):
    return st.dictionaries(texts, inner, min_size=1, max_size=3).map(
        lambda pairs: (record({key: pair[0] for key, pair in pairs.items()}), {k: pair[1] for k, pair in pairs.items()})
    )


def lists(inner):
    return st.tuples(inner, st.integers(0, 2)).map(lambda made: (many(made[0][0]), [made[0][1]] * made[1]))


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(records(st.recursive(leaves, lambda inner: records(inner) | lists(inner), max_leaves=4)))
def test_changing_one_field_changes_nothing_else(pair):
    schema, values = pair
    schema = record(schema["properties"] | {"edited": WHOLE})
    assert dump_json(submit(schema, {}, values)[0]) == dump_json(values)
    assert dump_json(submit(schema, {"f.edited": "1"}, values)[0]) == dump_json(values | {"edited": 1})


ORDER = record(
    {
        "title": LINE | {"title": "Title", "description": "Shown on the invoice."},
        "draft": TEXT,
        "due": TEXT | {"format": "date"},
        "at": TEXT | {"format": "date-time"},
        "mail": TEXT | {"format": "email"},
        "urgent": {"type": "boolean"},
        "region": {"enum": ["north", "south", "east", "west", "centre", "华东"]},
        "tell": many({"enum": ["Finance", "Legal", "Sales"]}),
        "客户 a.b": record({"id": WHOLE, "rate": {"type": "number"}, "empty": LINE}),
        "lines": many(record({"item": LINE, "count": WHOLE}, "item")),
        "extra": {},
    },
    "title",
)
ORDERED = {
    "title": " a\u202e\0 ",
    "draft": "\n\nfirst\r\nsecond\rthird\n" + MARKUP,
    "due": "2030-01-31",
    "mail": " 张@例子.中国 ",
    "region": "华东",
    "tell": ["Sales", "Finance"],
    "客户 a.b": {"id": 2**70 + 1, "rate": 1.0, "empty": ""},
    "lines": [{"item": "Paper", "count": 2}],
    "extra": {"a": [1e300, "\u200b"]},
}


async def test_a_real_browser_gives_back_the_same_values_and_enter_presses_nothing():
    posts, read = [], []

    async def serve(request):
        form = Form(ORDER, SAY, ORDERED)
        if request.method == "POST":
            posts.append(await protection.read_form(request))
            if not form.regrow(posts[-1]):
                read.append(form.read(posts[-1]))
                form.blame(schemas.problems(ORDER, read[-1]))
        html = f"""<!doctype html><style>{console_html.bundle("css").decode()}</style><main><h1>Post {len(posts)}</h1>
            <form method="post" class="card">{FIELDS.render(form=form)}<button>Approve</button></form></main>"""
        return web.Response(text=html, content_type="text/html")

    app = web.Application()
    app.router.add_route("*", "/", serve)
    async with TestServer(app) as server, async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=needs.chromium(), args=["--disable-background-networking"]
        )
        page = await browser.new_page(viewport={"width": 390, "height": 800})
        await page.goto(str(server.make_url("/")))

        async def press(name):
            number = len(posts) + 1
            await page.get_by_role("button", name=name, exact=True).click()
            await expect(page.locator("h1")).to_have_text(f"Post {number}", timeout=30_000)

        await page.get_by_label("Title").press("Enter")
        await press("Approve")
        assert (len(posts), dump_json(read)) == (1, dump_json([ORDERED]))

        await press("Add an item to lines")
        added = page.get_by_role("group", name="Item 2")
        await expect(added.get_by_label("item")).to_be_focused(timeout=30_000)
        await added.get_by_label("count").fill("3")
        await press("Approve")
        await expect(added.get_by_label("item")).to_have_accessible_description("This is required.")
        assert await page.evaluate("document.documentElement.scrollWidth") == 390
        await added.get_by_label("item").fill("墨水")
        await press("Remove item 1 from lines")
        await press("Approve")
        assert dump_json(read[-1]) == dump_json(ORDERED | {"lines": [{"item": "墨水", "count": 3}]})
        await browser.close()


def test_typing_the_mark_of_an_invisible_character_does_not_make_one():
    assert submit(record({"a": TEXT}), {"f.a": "pay ‹U+202E›001"}, {"a": "pay 100"})[0] == {"a": "pay ‹U+202E›001"}
