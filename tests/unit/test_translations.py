"""The catalogues are complete, and what they say is drawn safely."""

import ast
import re
import shutil
import subprocess
import sys
from functools import cache
from string import Formatter

import pytest

from nodgate_bot import words as words_module
from nodgate_bot.locales import __main__ as locales
from nodgate_bot.words import ENGLISH, LOCALES, Words, languages
from nodgate_engine.errors import Invalid
from nodgate_engine.messages import message

each_translation = pytest.mark.parametrize("language", [each for each in languages() if each != ENGLISH])
UPDATE = "run `python -m nodgate_bot.locales`"
EN, ZH = Words("en", None), Words("zh", None)


@cache
def wanted():
    return locales.template()


@cache
def catalogue(language):
    return locales.read(LOCALES / f"{language}.po")


@cache
def source_files():
    paths = (path for package in locales.PACKAGES for path in package.rglob("*") if path.suffix in (".py", ".html"))
    return {path: path.read_text(encoding="utf-8") for path in paths}


def entries(found):
    return {(entry.context, entry.id) for entry in found if entry.id}


def forms(text):
    return [text] if isinstance(text, str) else list(text)


def placeholders(template):
    return {(name, style) for _, name, style, _ in Formatter().parse(template) if name is not None}


def phrase_keys():
    return {entry.context for entry in wanted() if entry.context}


@each_translation
def test_no_entry_is_missing(language):
    assert entries(wanted()) - entries(catalogue(language)) == set(), UPDATE


@each_translation
def test_no_entry_is_left_over(language):
    assert entries(catalogue(language)) - entries(wanted()) == set(), UPDATE


@each_translation
def test_no_entry_is_empty_or_fuzzy(language):
    assert locales.untranslated(catalogue(language)) == []


@each_translation
def test_a_translation_has_the_placeholders_of_its_english(language):
    differing = [
        form
        for entry in catalogue(language)
        for form in forms(entry.string)
        if entry.id and form and placeholders(form) != placeholders(forms(entry.id)[-1])
    ]
    assert differing == []


@pytest.mark.parametrize("language", languages())
def test_backticks_come_in_pairs(language):
    texts = [form for entry in catalogue(language) if entry.id for form in forms(entry.id) + forms(entry.string)]
    assert [text for text in texts if text.count("`") % 2] == []


def test_each_message_is_given_the_values_that_it_names():
    """Most refusals are rare, so a misspelt value would otherwise be found by a user."""
    calls = [
        (path, call)
        for path, text in source_files().items()
        if path.suffix == ".py"
        for call in locales.message_calls(text)
    ]
    wrong = [
        f"{path.name}:{call.lineno}"
        for path, call in calls
        if {name for name, _ in placeholders(ast.literal_eval(call.args[0]))} != {each.arg for each in call.keywords}
    ]
    assert calls
    assert wrong == []


def test_each_phrase_that_the_code_names_exists():
    call = re.compile(r"""\b_?(?:say|words)\(\s*(["'])([\w.-]+)\1\s*[,)]""")
    named = {match[2] for text in source_files().values() for match in call.finditer(text)}
    assert "approve" in phrase_keys() and "request.fix" in named
    assert named - phrase_keys() == set()


def test_each_phrase_is_used():
    """Many keys are put together, as in f"state.{card.state}". One counts as used if the code holds all its parts."""
    source = "\n".join(source_files().values())
    strings = set(re.findall(r"""(?<=["'}])[\w.-]+(?=["'{])""", source))

    def can_be_put_together(key):
        cuts = [cut for cut in range(1, len(key)) if {key[cut - 1], key[cut]} & {".", "-"}]
        return key in strings or any(key[:cut] in strings and can_be_put_together(key[cut:]) for cut in cuts)

    numbered = re.compile(r"problem\.\d{3}")  # by HTTP status
    keys = {key.removesuffix("@call") for key in phrase_keys() if not numbered.fullmatch(key)}
    assert sorted(key for key in keys if not can_be_put_together(key)) == []


def test_a_count_chooses_the_plural_form():
    assert [EN("needed", count=count) for count in (1, 2)] == ["1 more approval needed", "2 more approvals needed"]
    assert [ZH("needed", count=count) for count in (1, 2)] == ["还需 1 人同意", "还需 2 人同意"]


def test_a_refusal_is_translated_with_the_messages_inside_it():
    refusal = Invalid(message("`{command}` is refused: {why}", command="retry", why=message("the case is closed")))
    assert ZH.translate(refusal) == "无法执行 `retry`：工单已关闭"
    assert EN.translate(refusal) == "`retry` is refused: the case is closed"


def test_text_that_only_looks_like_a_message_is_not_translated():
    assert ZH.translate("the case is closed") == "the case is closed"
    assert ZH.translate(Invalid("{not} a {template")) == "{not} a {template"


def test_only_our_own_backticks_mark_code():
    problem = message("{value} is not allowed", value="`typed` {x}")
    sentence = EN("vote-result.invalid-answer", problems=message("`{field}`: {problem}", field="a`b", problem=problem))
    assert [text for text, is_code in sentence.pieces if is_code] == ["a`b"]
    assert sentence.plain == "Nothing was decided: “a`b”: `typed` {x} is not allowed"


def test_a_backtick_without_a_partner_is_a_character():
    assert EN.translate("use `a` or `b").plain == "use “a” or `b"


def test_a_new_language_is_one_new_catalogue(tmp_path, monkeypatch):
    shutil.copy(LOCALES / "en.po", tmp_path)
    path = tmp_path / "ru.po"
    locales.update(path, wanted())
    translations = {
        'approvals needed"\nmsgstr[0] ""\nmsgstr[1] ""\nmsgstr[2] ""': (
            'approvals needed"\nmsgstr[0] "{count} голос"\nmsgstr[1] "{count} голоса"\nmsgstr[2] "{count} голосов"'
        ),
        'msgctxt "approve"\nmsgid "Approve"\nmsgstr ""': '#, fuzzy\nmsgctxt "approve"\nmsgid "Approve"\nmsgstr "Да"',
    }
    text = path.read_text(encoding="utf-8")
    for empty, filled in translations.items():
        assert empty in text
        text = text.replace(empty, filled)
    path.write_text(text, encoding="utf-8")
    monkeypatch.setattr(words_module, "LOCALES", tmp_path)

    russian = Words("ru", None)
    assert [russian("needed", count=count) for count in (21, 3, 11)] == ["21 голос", "3 голоса", "11 голосов"]
    assert (russian("approve"), russian("reject")) == ("Approve", "Reject")  # one is fuzzy, and one empty


def test_babel_is_not_imported_until_a_phrase_is_needed():
    program = (
        "import sys, nodgate_bot.cli, nodgate_bot.words as words;"
        "say = words.Words(words.languages()[0], None); print('babel' in sys.modules);"
        "say('approve'); print('babel' in sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert printed.split() == ["False", "True"]


@pytest.mark.parametrize("synonym", ["批准", "填写备注", "详细信息"])
def test_chinese_has_one_word_for_a_thing(synonym):
    """They are 同意, 添加备注 and 详情."""
    assert synonym not in (LOCALES / "zh.po").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "keys",
    [
        ("button.changes", "changes.send", "request.send-back"),
        ("respond", "wecom.note.button"),
        ("button.details", "request.details", "batch.technical"),
    ],
)
@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_button_has_one_name_on_every_surface(keys, language):
    assert len({str(Words(language, None)(key)) for key in keys}) == 1
