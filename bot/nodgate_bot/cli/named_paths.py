"""The paths that a command may name, in its arguments or in a line for a shell."""

import glob
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "ash", "fish")
_OPERATORS = "();<>|&`\n"
_ASSIGNMENT = re.compile(r"\w+=")
_LONGEST_PATH = 4096
_MOST_FOLDERS = 16


def in_command(words: Sequence[str], folder: Path) -> Iterator[str]:
    """Each as it would be opened from `folder`. Most name nothing."""
    yield from _program(words[0], folder)
    for word in words[1:]:
        yield from _in_word(word)
    for line in _lines_for_a_shell(words):
        yield from in_shell_line(line, folder)


def in_shell_line(line: str, folder: Path) -> Iterator[str]:
    """What is written to with `>` is left out. After a `cd`, which may fail or be undone, both places count."""
    places = [""]
    for words in _commands(line):
        words = [os.path.expandvars(os.path.expanduser(word)) for word in words]  # noqa: PTH111
        if words[0] in ("cd", "pushd"):
            reached = (os.path.join(place, words[-1]) for place in places)  # noqa: PTH118
            places += [each for each in reached if os.path.isdir(folder / each)][:_MOST_FOLDERS]  # noqa: PTH112
            places = [*dict.fromkeys(places)][-_MOST_FOLDERS:]
            continue
        start = next((index for index, word in enumerate(words) if not _ASSIGNMENT.match(word)), len(words))
        for place in places:
            here = folder / place
            paths = [path for word in words[:start] for path in _in_word(word)]
            paths += in_command(words[start:], here) if words[start:] else ()
            for pattern in filter(glob.has_magic, words):
                paths += sorted(glob.glob(pattern, root_dir=here)) if len(pattern) < _LONGEST_PATH else ()  # noqa: PTH207
            yield from (os.path.join(place, path) for path in paths)  # noqa: PTH118


def _program(word: str, folder: Path) -> Iterator[str]:
    """All but an installed binary, which differs from one runner to the next and means nothing to an approver."""
    found = word if os.sep in word else shutil.which(word)
    if found is None:
        return
    path = folder / found
    is_installed = str(path.parent) in os.get_exec_path() and not path.is_relative_to(folder)
    if not is_installed or _is_script(path):
        yield found


def _is_script(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(2) == b"#!"
    except (OSError, ValueError):
        return False


def _in_word(word: str) -> Iterator[str]:
    """As in `path`, `--flag=path`, `--set=key=path`, `-fpath`, `@path`, `file://path`, `a,b` and `path:/mount`."""
    if len(word) > _LONGEST_PATH:
        return
    values = [word, *(word[each.end() :] for each in re.finditer("[=@]", word))]
    if re.match(r"-[A-Za-z].", word):
        values.append(word[2:])
    for value in values:
        value = re.sub(r"^fileb?://", "", value)
        items = [value, *value.split(","), value.partition(":")[0]]
        yield from filter(None, dict.fromkeys(items))


def _lines_for_a_shell(words: Sequence[str]) -> Iterator[str]:
    """What follows `-c`, even behind `sudo` or `env`."""
    is_shell = takes_a_line = False
    for word in words:
        if takes_a_line and not word.startswith("-"):
            yield word
        is_shell = is_shell or word.rpartition(os.sep)[2] in _SHELLS
        takes_a_line = takes_a_line or (is_shell and bool(re.fullmatch(r"-[a-z]*c[a-z]*", word)))


def _commands(line: str) -> Iterator[list[str]]:
    words: list[str] = []
    redirection = ""
    for token in _tokens(line):
        if not token or token.strip(_OPERATORS):
            words += [] if ">" in redirection else [token]
            redirection = ""
            for inner in re.findall(r"\$\(([^()]*)\)|`([^`]*)`", token):  # inside double quotes
                yield from _commands("".join(inner))
        elif token.rstrip("&|").endswith(("<", ">")):
            redirection = token
        elif words:
            yield words
            words = []
    if words:
        yield words


def _tokens(line: str) -> list[str]:
    lexer = shlex.shlex(line.replace("\\\n", ""), posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        return [*lexer]
    except ValueError:  # a lone quote, as in a comment or a here-document
        return re.findall(r"[();<>|&`\n]+|[^\s();<>|&`'\"]+", line)
