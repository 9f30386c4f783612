"""How the writes of a request differ from those of the version before it."""

import re
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from nodgate_engine.approvals.actions import readable
from nodgate_engine.approvals.requests import Request

_WORD = re.compile(r"[0-9]+(?:[.,][0-9]+)*|[A-Za-z]+|.", re.DOTALL)
# Matching takes quadratic time, so longer texts are compared by line, and beyond that as wholes.
_MOST_PIECES = 1000
_CONTEXT = 80


class Stretch(NamedTuple):
    kind: Literal["same", "removed", "added"]
    text: str


def differences(earlier: Request, request: Request) -> list[tuple[str, list[Stretch]]]:
    before, after = _texts(earlier), _texts(request)
    changed = [step for step in before | after if before.get(step) != after.get(step)]
    return [(step, compare(before.get(step, ""), after.get(step, ""))) for step in changed]


def compare(before: str, after: str) -> list[Stretch]:
    old, new = _WORD.findall(before), _WORD.findall(after)
    if max(len(old), len(new)) > _MOST_PIECES:
        old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    if max(len(old), len(new)) > _MOST_PIECES:
        old, new = [before], [after]
    stretches = []
    for verb, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        was, now = "".join(old[start:end]), "".join(new[new_start:new_end])
        if verb == "equal":
            stretches.append(
                Stretch("same", now if len(now) < 3 * _CONTEXT else f"{now[:_CONTEXT]} … {now[-_CONTEXT:]}")
            )
        else:
            stretches += [Stretch("removed", was), Stretch("added", now)]
    return [stretch for stretch in stretches if stretch.text]


def _texts(request: Request) -> dict[str, str]:
    texts: dict[str, list[str]] = {}
    for action in readable(request.intent, request.intent.actions):
        texts.setdefault(action.step, []).append(f"{action.method} {action.where}\n{action.text}")
    return {step: "\n\n".join(each) for step, each in texts.items()}
