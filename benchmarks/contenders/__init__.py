"""One file for each product, whose `CONTENDERS` lists the ways to run it."""

import importlib
import pkgutil
from collections.abc import Iterable

from benchmarks.contender import Contender


def products() -> list[str]:
    """nodgate first, as the others are compared with it."""
    return sorted((module.name for module in pkgutil.iter_modules(__path__)), key=lambda name: name != "nodgate")


def load(names: Iterable[str]) -> list[Contender]:
    modules = [importlib.import_module(f"{__name__}.{name}") for name in names]
    return [contender for module in modules for contender in module.CONTENDERS]
