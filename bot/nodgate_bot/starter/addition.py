"""A further chat platform for a gateway that exists. Its files only gain text."""

import codecs
import json
import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any

from dotenv import dotenv_values

from nodgate_bot.config.loading import VARIABLE, Variables
from nodgate_bot.config.stand_ins import load_with_stand_ins
from nodgate_bot.platforms.registry import PLATFORMS
from nodgate_bot.starter import files
from nodgate_bot.starter.files import SECRETS, Change
from nodgate_bot.starter.new_gateway import CONFIG
from nodgate_bot.starter.questions import Answers, Question, text_like
from nodgate_bot.starter.recipes import Recipe
from nodgate_bot.starter.yaml_edits import CannotEdit, with_entry, with_item
from nodgate_engine.errors import Conflict, Invalid, NotFound
from nodgate_engine.people import platform_of
from nodgate_engine.workflow.document import BadFile, Document, read_text

# Where the cards of any other policy go is a choice that somebody made, so it stays theirs.
_POLICIES_OF_INIT = ("default", "trial")
_NAMES_OFFERED = 10


@dataclass(frozen=True)
class Added:
    changes: list[Change]
    notes: list[str]
    """What became of the policies."""


class ExistingGateway:
    """It reads the configuration as written, so it needs none of the secrets."""

    def __init__(self, folder_or_file: Path) -> None:
        self.path = folder_or_file if folder_or_file.is_file() else folder_or_file / CONFIG
        self.folder = self.path.parent
        if not self.path.is_file():
            raise NotFound(f"there is no {self.path} to add to; name the gateway's folder, or leave out --add")
        self._data = Document(read_text(self.path), str(self.path)).data
        self._content = files.content_of(self.path) or b""
        self._variables = Variables(self.path, os.environ)
        self._people = _map(self._data.get("people"))

    @property
    def platforms(self) -> list[str]:
        return [name for name in PLATFORMS if self._data.get(name) is not None]

    @property
    def port(self) -> str:
        return self._filled(_map(self._data.get("server")).get("port", 8080))

    def refuse_clashes(self, recipe: Recipe) -> None:
        if not recipe.chats:
            raise Invalid("--mode: the console is always there; choose a chat platform to add")
        for chat in recipe.chats:
            if chat.platform in self.platforms:
                raise Conflict(f"{self.path} has a `{chat.platform}` section already; edit that, or remove it first")
        files.refuse_to_overwrite(self.folder, recipe.file_names, "move it away, and run this again")

    def name_question(self) -> Question | None:
        """Whose accounts the answers will be. None if nobody is listed."""
        if not self._people:
            return None
        admins = [name for name, person in self._people.items() if "admin" in (_map(person).get("roles") or ())]
        likely = admins or list(self._people)
        offered = ", ".join(list(self._people)[:_NAMES_OFFERED])
        listed = text_like("|".join(map(re.escape, self._people)), f"write a name under `people`, such as {offered}")
        return Question("name", "Your name under `people`", listed, default=likely[0] if len(likely) == 1 else "")

    def settled(self, recipe: Recipe, name: str) -> dict[str, str]:
        """The answers that the files hold already, by each question's key."""
        found = {}
        if public_url := _map(self._data.get("server")).get("public_url"):
            found["public_url"] = self._filled(public_url)
        for chat in recipe.chats:
            if account := _map(self._people.get(name)).get(chat.platform):
                found[chat.starter.account_question] = self._filled(
                    account[0] if isinstance(account, list) else account
                )
        in_dotenv = Variables(self.path, {})
        for question in recipe.secret_questions:
            source = self._variables if self._variables.file_of(question.variable) else in_dotenv
            try:
                found[question.key] = source.value_of(question.variable)
            except ValueError:
                if source.file_of(question.variable):  # only the gateway's own user may be able to read it
                    found[question.key] = "in a file"
        return found

    def add(self, recipe: Recipe, answers: Answers) -> Added:
        settled = self.settled(recipe, answers["name"])
        text = self._content.decode("utf-8-sig")
        for at, entry in self._entries(recipe, answers, settled):
            try:
                text = with_entry(text, at, entry)
            except CannotEdit:
                where = f"`{'.'.join(at)}`" if at else "its top level"
                raise Invalid(
                    f"{self.path} cannot be edited at {where} without changing more, so nothing was written;"
                    f" write that part out without anchors or `null`, or add this there by hand:\n{entry}"
                ) from None
        text, notes = self._with_places(text, recipe, answers)
        bom = codecs.BOM_UTF8 if self._content.startswith(codecs.BOM_UTF8) else b""
        config = Change(self.path, bom + text.encode(), self._content)
        self._refuse_new_faults(config.content)
        others = [Change(self.folder / name, each.encode()) for name, each in recipe.files(answers).items()]
        # The configuration goes last, so that a running gateway never reads it without its secrets.
        return Added(files.write_all([*self._secrets(recipe, answers, settled), *others, config]), notes)

    def _entries(self, recipe: Recipe, answers: Answers, settled: Answers) -> Iterator[tuple[tuple[str, ...], str]]:
        if answers["public_url"] and "public_url" not in settled:
            entry = f"public_url: {_quoted(answers['public_url'])}"
            yield ((), f"server:\n  {entry}") if self._data.get("server") is None else (("server",), entry)
        for chat in recipe.chats:
            yield (), chat.starter.section(chat.mode, answers)
            account = chat.starter.account_question
            if self._people and account not in settled and answers[account]:
                yield ("people", answers["name"]), f"{chat.platform}: {_quoted(answers[account])}"

    def _with_places(self, text: str, recipe: Recipe, answers: Answers) -> tuple[str, list[str]]:
        """A policy that has `notify` sends cards nowhere else, so it would never use the new platform."""
        places = [chat.place(answers) for chat in recipe.chats]
        changed = []
        left = []
        for name, policy in _map(self._data.get("policies")).items():
            notify = _map(policy).get("notify")
            if not isinstance(notify, list):
                notify = None
            used = {platform_of(str(entry)) for entry in notify or ()}
            missing = [place for place in places if platform_of(place) not in used]
            if notify == [] or not missing or (notify is None and not recipe.notify(answers)):
                continue
            if name in _POLICIES_OF_INIT and (edited := self._notifying(text, name, notify, missing)):
                text = edited
                changed.append(name)
            elif notify:
                left.append(name)
        listed = ", ".join(places)
        notes = [f"These policies now send cards to {listed} too: {', '.join(changed)}."] if changed else []
        if left or (recipe.notify(answers) and not changed):
            whose = f"these policies: {', '.join(left)}" if left else "a policy"
            notes.append(f"For cards to go to {listed}, add that to the `notify` of {whose}.")
        return text, notes

    def _notifying(self, text: str, policy: str, notify: list[Any] | None, places: list[str]) -> str | None:
        try:
            if notify is None:
                as_before = [f"{platform}:approvers" for platform in self.platforms]
                return with_entry(text, ("policies", policy), f"notify: {_quoted([*as_before, *places])}")
            for place in places:
                text = with_item(text, ("policies", policy, "notify"), place)
        except CannotEdit:
            return None
        return text

    def _secrets(self, recipe: Recipe, answers: Answers, settled: Answers) -> list[Change]:
        path = self.folder / SECRETS
        present = _variables_in(files.content_of(path) or b"")
        values = {
            question.variable: answers[question.key]
            for question in recipe.secret_questions
            if question.key not in settled and (answers[question.key] or question.variable not in present)
        }
        if not values:
            return []
        change = files.with_secrets(self.folder, values)
        if _variables_in(change.content) != present | values:
            raise Invalid(f"{path} has a quote that is never closed, so nothing was written; close it")
        return [change] if change.before is not None else [files.with_secrets_ignored(self.folder), change]

    def _refuse_new_faults(self, content: bytes) -> None:
        """Those that the file had before are for doctor to report."""
        try:
            with tempfile.NamedTemporaryFile(dir=self.folder, prefix=".nodgate-") as draft:
                draft.write(content)
                draft.flush()
                faults = _faults_in(Path(draft.name)) - _faults_in(self.path)
        except OSError as error:
            raise Invalid(f"cannot write in {self.folder}: {error.strerror}; nothing was changed") from None
        if faults:
            raise Invalid(f"nothing was written, as {self.path} would have a fault: {min(faults)}")

    def _filled(self, value: object) -> str:
        def value_of(variable: re.Match[str]) -> str:
            try:
                return self._variables.value_of(variable[1])
            except ValueError:
                return variable[0]

        return VARIABLE.sub(value_of, str(value))


def _faults_in(path: Path) -> set[str]:
    try:
        load_with_stand_ins(path)
    except BadFile as bad:
        return {fault.message for fault in bad.faults}
    return set()


def _variables_in(content: bytes) -> dict[str, str | None]:
    return dotenv_values(stream=StringIO(content.decode("utf-8-sig"), newline=None), interpolate=False)


def _map(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
