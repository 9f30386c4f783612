"""Random Markdown, well formed or not, and what must be true of it wherever it is shown."""

import os
import random
import re
from html.parser import HTMLParser
from itertools import count
from urllib.parse import urlsplit

SAMPLES = int(os.environ.get("NODGATE_TEST_MARKDOWN_SAMPLES", "60"))
HIDDEN = "\u202e\u200b\u2066\x07\ue000"

# In these, each § becomes a word and each ¤ a host that occurs nowhere else.
_INLINE = (
    *(
        "§",
        "§ §",
        "§ § §",
        "周报§。",
        "👩‍👩‍👧",
        "**§**",
        "*§*",
        "_§_",
        "~~§~~",
        "`§`",
        "``§ ` §``",
        "**注意：**§",
        "***§***",
    ),
    *("<!channel>", "<!here|§>", "<@U0ANN>", "<@all>", "<!subteam^S1>", "@here", "&lt;@all&gt;", "&#60;!channel>"),
    *("&amp;lt;@all&amp;gt;", "`<@all>`", "\\<@all>", "<*@all*>", "<**!channel**>", "<_@all>_", "<at id=all></at>"),
    *("[§](https://¤)", '[§](https://¤/a_b*c "§")', "[¤](https://¤)", "[https://¤](http://¤/)", "[](https://¤)"),
    *("[§](https://¤@¤)", "<https://¤>", "<https://¤@¤>", "<https://¤|§>", "[§](javascript:§)", "[§](slack://¤)"),
    *("![§](https://¤/a.png)", "[![§](https://¤/a.png)](https://¤)", "\\![§](https://¤)", "[§](<https://¤/a) b>)"),
    *("\\[§\\](https://¤)", "`[§](https://¤)`", "&#91;§&#93;&#40;https://¤)", "[§]*(https://¤)*", "[§][r]", "[r]"),
    *("[§ \\](https://¤) §](https://¤)", "[**§** `§`](https://¤)", "[§](https://¤\\@¤)", "[§](https://¤/#x|y)"),
    *('<a href="https://¤">§</a>', '<img src="https://¤/a.png">', "<font color=white>§</font>", "<!-- § -->"),
    *("<script>§</script>", '"><b onclick="§">', "⟦§⟧", "&#x27e6;§&#x27e7;", "&#x202e;§", *HIDDEN),
    *"*_`~[]()<>!|\\&#-+:@",
    *("**", "```", "~~~", "](", "\\~\\~\\~", "\\`\\`\\`", "&#10;", "&#10;&#10;[r]: https://¤&#10;", "  \n", "\n", "\t"),
)
_OPENINGS = ("", "", "", "# ", "## ", "##### ", "> ", "- ", "1. ", "7. ", "0. ", "  - ", "      - ", "    ", "\\# ")
_TAGS = "div p h3 h4 h5 h6 pre code table thead tbody tr th td blockquote ul ol li hr a em strong s details summary"
_ATTRIBUTES = "class role tabindex aria-label scope start href target rel"
_WORD = re.compile(r"W[0-9]+x|h[0-9]+\.example")


def sample(seed):
    chance = random.Random(seed)

    def line(most=6):
        return "".join(chance.choice(_INLINE) + chance.choice(("", " ", " ")) for _ in range(chance.randint(1, most)))

    def row(width):
        return "|" + "|".join(line(2).replace("\n", " ") for _ in range(max(1, width + chance.randint(-1, 2)))) + "|"

    def table(width, length):
        return "\n".join(["|§" * width + "|", "|:-:" * width + "|", *(row(width) for _ in range(length))])

    small = (
        lambda: "\n".join(chance.choice(_OPENINGS) + line() for _ in range(chance.randint(1, 5))),
        lambda: chance.choice(_OPENINGS) + line(),
        lambda: table(chance.randint(1, 4), chance.randint(0, 3)),
        lambda: f"{chance.choice(('```', '````sh', '~~~', '``` § §'))}\n{line()}\n```\n{line()}\n````",
        lambda: chance.choice(('[r]: https://¤ "§"', "[§]: https://¤", "---", "§\n===", "```")),
        lambda: chance.choice(("> ", "- ", "> 1. ")) * chance.randint(2, 40) + line(),
    )
    large = (
        lambda: chance.choice(_OPENINGS) + line(600).replace("\n", " "),
        lambda: table(2, 130),
        lambda: table(24, 3),
        lambda: f"|{'§ ' * 500}|§|\n|-|-|\n|§|{'§ ' * 900}|",
        lambda: "```\n" + "§ <@all> 周报周报周报\n" * 600 + "```",
        lambda: "# §\n\n" * 70,
        lambda: f"[{'§ ' * 60}](https://¤/{'a' * chance.choice((1200, 1900))})",
        lambda: "周报" * 2500 + " §",
    )
    kinds = (chance.choice(large if chance.random() < 0.06 else small) for _ in range(chance.randint(1, 10)))
    text = "".join(kind() + chance.choice(("\n", "\n\n", "\n\n", "\r\n\r\n")) for kind in kinds)
    numbers = count()
    return re.sub("[§¤]", lambda mark: ("W{}x" if mark[0] == "§" else "h{}.example").format(next(numbers)), text)


def assert_harmless(source, shown, links):
    """`shown` is what a reader sees, and `links` are pairs of a label and its target."""
    assert_hosts_shown(links)
    assert not set(shown) & set(HIDDEN + "⟦⟧")
    # A word that stands right after an address is a part of it.
    reached = " ".join([shown, *(target for _, target in links)]).lower()
    found = set(re.findall(_WORD.pattern.lower(), reached))
    assert [word for word in _WORD.findall(source) if word.lower() not in found] == []


def assert_hosts_shown(links):
    for label, target in links:
        address = urlsplit(target)
        assert address.scheme in ("http", "https") and address.username is None, target
        assert address.hostname in label.lower(), (label, target)


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags = []
        self.attributes = set()
        self.text = ""
        self.links = []
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= dict(attrs).keys()
        if tag == "a":
            self._link = (len(self.text), dict(attrs)["href"])

    def handle_endtag(self, tag):
        if tag == "a":
            self.links.append((self.text[self._link[0] :], self._link[1]))

    def handle_data(self, data):
        if self.lasttag != "summary":  # which counts the folded lines
            self.text += data

    def assert_only_formatting(self):
        assert set(self.tags) <= set(_TAGS.split()), self.text
        assert self.attributes <= set(_ATTRIBUTES.split()), self.text
