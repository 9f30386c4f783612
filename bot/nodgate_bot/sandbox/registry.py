"""The chat platforms that the sandbox can simulate."""

from importlib import import_module

from nodgate_bot.sandbox.platforms import SimulatedPlatform

_MODULES = (
    "nodgate_bot.sandbox.slack.adapter",
    "nodgate_bot.sandbox.wecom.adapter",
    "nodgate_bot.sandbox.feishu.adapter",
)

ADAPTERS: dict[str, type[SimulatedPlatform]] = {
    adapter.name: adapter for adapter in (import_module(module).ADAPTER for module in _MODULES)
}
