"""Changes that keep a document well formed, and so get past its first parser."""

import json
import re

AWKWARD = [
    *(None, True, 0, -1, 1.5, 10**30, 1e308, [], {}, [None], [[]], [{}], {"": {}}),
    *("", " ", "\0", "\ud800", "a\nb", "报告😀", "²", "-1", "9" * 5000, "1e999", "nan", "]]>", "{{", "9999-99-99"),
]


def _places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


def in_json(data, random):
    """One value is dropped or replaced. Raises ValueError if there is none."""
    document = json.loads(data)
    holder, key = _one_of(list(_places(document)), random)
    if random.random() < 0.15:
        del holder[key]
    else:
        holder[key] = random.choice(AWKWARD)
    return json.dumps(document).encode()


def in_text(data, random):
    """One word, number or piece of quoted text is replaced."""
    word = _one_of(list(re.finditer(rb"[\w@-]+|'[^']*'", data)), random)
    value = random.choice(AWKWARD)
    text = value if isinstance(value, str) and random.random() < 0.5 else json.dumps(value, ensure_ascii=False)
    return data[: word.start()] + text.encode(errors="replace") + data[word.end() :]


def mutate(data, random):
    for change in (in_json, in_text):
        try:
            return change(data, random)
        except (ValueError, RecursionError):
            continue
    return data


def _one_of(choices, random):
    if not choices:
        raise ValueError("nothing to change")
    return random.choice(choices)
