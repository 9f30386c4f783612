"""Where `${NAME}` gets its value: the environment, a `.env` beside the configuration, or the file in `NAME_FILE`."""

import os
import re
from collections.abc import Mapping
from io import StringIO
from pathlib import Path

from dotenv import dotenv_values

from nodgate_engine.workflow.document import BadFile, read_text

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")


class Variables:
    def __init__(self, config: Path, environment: Mapping[str, str]) -> None:
        self._folder = config.parent
        self._values = _dotenv(config.with_name(".env")) | {name: value for name, value in environment.items() if value}

    def file_of(self, name: str) -> Path | None:
        written = self._values.get(f"{name}_FILE")
        return self._folder / written if written else None

    def value_of(self, name: str) -> str:
        """Raises ValueError with the cause and the fix."""
        value, file = self._values.get(name), self.file_of(name)
        if value and file:
            raise ValueError(f"both {name} and {name}_FILE are set; keep one")
        if file:
            return _content(file, f"{name}_FILE")
        if not value:
            raise ValueError(
                f"the environment variable {name} is not set; export it, or set it in .env beside this file,"
                f" or name a file that holds it in {name}_FILE"
            )
        return value


def secret_files(config: Path) -> tuple[Path, ...]:
    """Those that the configuration reads, whether or not they exist."""
    try:
        variables, names = Variables(config, os.environ), VARIABLE.findall(read_text(config))
    except BadFile:
        return ()
    return tuple(file for name in dict.fromkeys(names) if (file := variables.file_of(name)))


def _content(file: Path, variable: str) -> str:
    # No message shows the path, in case the secret itself was put in its place.
    if not os.path.isfile(file):  # noqa: PTH113 - Path.is_file raises for a long name; a pipe would block
        raise ValueError(f"{variable} does not name a file that this user can reach; check the path and its folders")
    try:
        text = read_text(file).rstrip("\n")
    except BadFile as bad:
        raise ValueError(f"{variable}: {bad.faults[0].message}") from None
    if not text:
        raise ValueError(f"the file in {variable} is empty; write the value into it")
    return text


def _dotenv(path: Path) -> dict[str, str]:
    text = read_text(path) if path.is_file() else ""  # a virtual environment may have this name too
    values = dotenv_values(stream=StringIO(text), interpolate=False)
    return {name: value for name, value in values.items() if value}
