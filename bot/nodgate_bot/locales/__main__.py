"""Brings every catalogue up to date with `en.po` and with the `message(...)` calls in the code.

python -m nodgate_bot.locales         # then translate each entry that is empty or marked fuzzy
python -m nodgate_bot.locales pt_BR   # also starts a catalogue for a new language
"""

import ast
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from babel import Locale, UnknownLocaleError
from babel.messages.catalog import Catalog
from babel.messages.extract import extract_from_file
from babel.messages.pofile import read_po, write_po

import nodgate_bot
import nodgate_engine
from nodgate_bot.words import ENGLISH, LOCALES, languages

PACKAGES = (Path(nodgate_engine.__path__[0]), Path(nodgate_bot.__path__[0]))
_IMPORTS_MESSAGE = re.compile(r"^from nodgate_engine\S* import (\([^)]*|.*)\bmessage\b", re.MULTILINE)
_HEADER = """\
# What nodgate says in {language}. Translate each msgid in its msgstr.
# Keep every {{placeholder}} and each pair of `backticks`.
# Remove an entry's "fuzzy" mark once you have checked it.
# `python -m nodgate_bot.locales` adds and removes entries."""


def main(new_languages: Sequence[str]) -> None:
    for language in new_languages:
        if not _is_language_code(language):
            sys.exit(f"{language} is not a language code; write it like fr or pt_BR")
    wanted = template()
    for language in sorted({*languages(), *new_languages} - {ENGLISH}):
        catalogue = update(LOCALES / f"{language}.po", wanted)
        print(f"{language}.po: {len(untranslated(catalogue))} of {len(catalogue)} entries are empty or fuzzy")


def template() -> Catalog:
    """Everything that there is to translate: the phrases, then the messages."""
    wanted = Catalog()
    for phrase in read(LOCALES / f"{ENGLISH}.po"):
        key = phrase.id if isinstance(phrase.id, str) else phrase.id[0]
        if key and phrase.string:
            wanted.add(phrase.string, context=key, auto_comments=phrase.auto_comments)
    for package in PACKAGES:
        for path in sorted(package.rglob("*.py")):
            for _, english, _, _ in extract_from_file(_extract_messages, path, keywords={"message": None}):
                wanted.add(english, locations=[(path.relative_to(package.parent).as_posix(), 0)])
    return wanted


def message_calls(source: str) -> list[ast.Call]:
    """The calls of the engine's `message` in a file, from the top down, and not those of a namesake."""
    if not _IMPORTS_MESSAGE.search(source):
        return []
    calls = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)]
    ours = [call for call in calls if isinstance(call.func, ast.Name) and call.func.id == "message"]
    return sorted(ours, key=lambda call: (call.lineno, call.col_offset))


def update(path: Path, wanted: Catalog) -> Catalog:
    """Give a catalogue the wanted entries. A translation whose English has changed a little is kept, as fuzzy."""
    catalogue = read(path) if path.exists() else _new_catalogue(path.stem)
    catalogue.update(wanted, update_creation_date=False)
    for entry in catalogue:
        entry.flags.discard("python-format")  # Babel takes the % of {share:.0%} for a placeholder
    with path.open("wb") as file:
        write_po(file, catalogue, width=120, ignore_obsolete=True, include_lineno=False)
    return catalogue


def untranslated(catalogue: Catalog) -> list[str]:
    """The key or the English of each entry that is fuzzy, or lacks a translation or one of its plural forms."""
    found = []
    for entry in catalogue:
        forms = entry.string if isinstance(entry.string, tuple | list) else [entry.string]
        if entry.id and (entry.fuzzy or not all(forms)):
            found.append(entry.context or str(entry.id))
    return found


def read(path: Path) -> Catalog:
    with path.open("rb") as file:
        return read_po(file, abort_invalid=True)


def _extract_messages(file: Any, *_: object, **__: object) -> Iterator[Any]:
    """An extraction method for Babel. Its own for Python reads tokens, and takes `error.message` for a call."""
    for call in message_calls(file.read().decode()):
        english = call.args[0]
        if not isinstance(english, ast.Constant) or not isinstance(english.value, str):
            sys.exit(f"{file.name}:{call.lineno}: message() needs a literal template; pass what varies as values")
        yield call.lineno, "message", english.value, []


def _new_catalogue(language: str) -> Catalog:
    header = _HEADER.format(language=Locale.parse(language).english_name)
    return Catalog(language, header_comment=header, project="nodgate", fuzzy=False)


def _is_language_code(text: str) -> bool:
    try:
        Locale.parse(text)
    except (ValueError, UnknownLocaleError):
        return False
    return True


if __name__ == "__main__":
    main(sys.argv[1:])
