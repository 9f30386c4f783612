"""How an agent fills a workflow's file inputs: with content of its own or, if the user allows it, from one folder."""

import base64
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nodgate import Refused
from nodgate._attachments import Attachment
from nodgate_engine.workflow import file_inputs

Schema = dict[str, Any]

_CONTENT = {
    "name": {"type": "string", "description": "Its name, such as sales.csv."},
    "text": {"type": "string", "description": "Its content, if that is text."},
    "base64": {"type": "string", "description": "Its content, if that is not text."},
}


@dataclass(frozen=True)
class Attachments:
    folder: Path | None = None
    """The only place from which files are read. Without one, none is: the agent may be allowed less than we are."""

    @property
    def schema(self) -> Schema:
        """Of one file."""
        properties = dict(_CONTENT)
        ways = "`name` with `text` or `base64`"
        if self.folder:
            properties["path"] = {"type": "string", "description": f"A file in {self.folder}."}
            ways += ", or else `path`"
        return {"type": "object", "description": f"A file: give {ways}.", "properties": properties}

    def offered(self, inputs: Schema) -> Schema:
        """A workflow's inputs as its tool takes them. An agent has no way to get the id of an upload."""

        def as_content(field: Schema) -> Schema:
            if not file_inputs.is_file(field):
                return field | {"items": as_content(field["items"])}
            return self.schema | {"description": f"{field.get('description', '')} {self.schema['description']}".strip()}

        changed = {name: as_content(inputs["properties"][name]) for name in file_inputs.names(inputs)}
        return inputs | {"properties": inputs["properties"] | changed} if changed else inputs

    def read(self, inputs: Schema, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments with an Attachment for each file. Raises Refused."""
        return file_inputs.replaced(inputs, arguments, self._attachment)

    def _attachment(self, field: str, given: Any) -> Attachment:
        filled = {key: value for key, value in given.items() if value} if isinstance(given, dict) else {}
        match filled:
            case {"path": str(path), **rest} if rest.keys() <= {"name"}:
                return Attachment(str(rest.get("name", Path(path).name)), self._inside_the_folder(path))
            case {"name": str(name), "text": str(text), **rest} if not rest:
                return Attachment(name, text.encode(errors="replace"))
            case {"name": str(name), "base64": str(encoded), **rest} if not rest:
                try:
                    return Attachment(name, base64.b64decode("".join(encoded.split()), validate=True))
                except ValueError:
                    raise Refused(f"the `base64` of `{field}` is not valid base64") from None
        raise Refused(f"`{field}` is not filled in properly. {self.schema['description']}")

    def _inside_the_folder(self, given: str) -> str:
        if self.folder is None:
            raise Refused("this server reads no files, unless it is started with --files-from; send the content")
        folder = self.folder.resolve()
        try:
            path = (folder / given).resolve()  # a link may lead out of it
        except (OSError, RuntimeError, ValueError):
            raise Refused("that `path` cannot be followed") from None
        if not path.is_relative_to(folder):
            raise Refused(f"only files in {folder} can be attached; copy it there, or send its content")
        if any(part.startswith(".") for part in path.relative_to(folder).parts):
            raise Refused("hidden files, such as .env, cannot be attached")
        return str(path)
