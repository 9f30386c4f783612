"""What changed between two texts, word by word."""

import random
import sys

import pytest

from nodgate_bot import word_changes
from nodgate_bot.word_changes import compare

WORDS = [f"word{number}" for number in range(500)]
MARKS = {"kept": "{}", "removed": "[-{}-]", "added": "[+{}+]"}


def marked(before, after):
    return ["".join(MARKS[kind].format(text) for kind, text in excerpt) for excerpt in compare(before, after)]


def with_word(at, word):
    return " ".join([*WORDS[:at], word, *WORDS[at + 1 :]])


def test_one_changed_word_in_500_gives_one_short_excerpt():
    assert marked(" ".join(WORDS), with_word(250, "other")) == [
        "…word247 word248 word249 [-word250-][+other+] word251 word252 word253…"
    ]


def test_a_change_at_the_very_end_is_found():
    assert marked(" ".join(WORDS), with_word(499, "other")) == ["…word496 word497 word498 [-word499-][+other+]"]


def test_distant_changes_get_an_excerpt_each():
    assert len(compare(with_word(10, "first"), with_word(400, "second"))) == 2


def test_the_same_text_has_no_excerpts():
    assert compare("same", "same") == ()


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("本周销售额上升了百分之四。", "本周销售额下降了百分之四。", "本周销售额[-上升-][+下降+]了百分之四。"),
        ("增长12%的API调用", "增长15%的API调用", "增长[-12-][+15+]%的API调用"),
        ("Pay 1,250.50 now", "Pay 1,950.50 now", "Pay [-1,250.50-][+1,950.50+] now"),
        ("Plums: -3%, 李子-3%", "Plums: -5%, 李子+3%", "Plums: [--3-][+-5+]%, 李子[--3-][++3+]%"),
        ("See B-3", "See B-5", "See B-[-3-][+5+]"),
        ("We can ship", "We can't ship", "We [-can-][+can't+] ship"),
        ("It rose very fast today", "It fell quite slowly today", "It [-rose very fast-][+fell quite slowly+] today"),
        ("one\nthree\n", "one\ntwo\nthree\n", "one\n[+two\n+]three\n"),
        ("", "new", "[+new+]"),
        ("old", "", "[-old-]"),
    ],
)
def test_a_change_is_marked_in_whole_words(before, after, expected):
    assert marked(before, after) == [expected]


@pytest.mark.parametrize("sentence", ["Sales held up well in the north. ", "本周各区域销售情况保持稳定。"])
def test_changes_are_found_in_a_text_that_only_repeats_itself(sentence):
    before = sentence * 300
    after = sentence * 20 + "X " + sentence * 260 + "Y " + sentence * 20
    changed = [span for excerpt in compare(before, after) for span in excerpt if span.kind != "kept"]
    assert [(kind, text.strip()) for kind, text in changed] == [("added", "X"), ("added", "Y")]


@pytest.mark.parametrize("budget", [0, 20, 150, 100_000])
def test_the_spans_spell_both_texts_whatever_the_budget(monkeypatch, budget):
    monkeypatch.setattr(word_changes, "_BUDGET", budget)
    monkeypatch.setattr(word_changes, "CONTEXT", 10_000)
    chance = random.Random(14)
    pieces = ["a", "b", "cat", " ", " ", "\n", "上", "升", "1.5", "👩‍💻", "é", "\r\n"]
    for _ in range(300):
        before, after = ("".join(chance.choices(pieces, k=chance.randrange(1, 40))) for _ in range(2))
        if before != after:
            (excerpt,) = compare.__wrapped__(before, after)
            assert "".join(text for kind, text in excerpt if kind != "added") == before
            assert "".join(text for kind, text in excerpt if kind != "removed") == after


@pytest.mark.parametrize("pieces", [("a ", "b "), ("上", "下"), ("a\n", "b\n"), tuple(f"{n} " for n in range(3000))])
def test_the_work_on_hostile_text_is_bounded(monkeypatch, pieces):
    """Counted in lines of Python that are run, which would be some hundred million at quadratic cost."""
    monkeypatch.setattr(word_changes, "_BUDGET", 100_000)
    chance = random.Random(14)
    before, after = ("".join(chance.choices(pieces, k=10_000)) for _ in range(2))
    lines = 0

    def count(*_):
        nonlocal lines
        lines += 1
        return count

    tracer = sys.gettrace()
    sys.settrace(count)
    try:
        excerpts = compare(before, after)
    finally:
        sys.settrace(tracer)
    assert excerpts
    assert lines < 2_000_000
