"""The chat platforms that nodgate knows. The rest of the gateway reaches them only through this table."""

from importlib import import_module
from typing import Any

from nodgate_bot.platforms.spec import PlatformSpec

_PACKAGES = (
    "nodgate_bot.platforms.slack",
    "nodgate_bot.platforms.wecom",
    "nodgate_bot.platforms.feishu",
)
"""The `__init__.py` of each has a `SPEC`."""

PLATFORMS: dict[str, PlatformSpec[Any]] = {
    spec.name: spec for spec in (import_module(package).SPEC for package in _PACKAGES)
}
