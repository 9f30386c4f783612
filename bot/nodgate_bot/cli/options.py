"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[Path, typer.Option("--config", "-c", help="The configuration file.", envvar="NODGATE_CONFIG")]
DEFAULT_CONFIG = Path("nodgate.yml")
