"""One file for each product, with a function `contenders(postgres_url)` that lists the ways to run it."""

import importlib
import pkgutil
from collections.abc import Iterable

from benchmarks.contender import Contender


def products() -> list[str]:
    """nodgate first, as the others are compared with it."""
    return sorted((module.name for module in pkgutil.iter_modules(__path__)), key=lambda name: name != "nodgate")


def load(names: Iterable[str], postgres_url: str | None) -> list[Contender]:
    modules = [importlib.import_module(f"{__name__}.{name}") for name in names]
    return [contender for module in modules for contender in module.contenders(postgres_url)]
