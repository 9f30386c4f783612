"""How often WeCom lets one member or chat be written to. Cards and reports are counted together."""

from nodgate_engine.people import Address

LIMITS = ((30, 60.0), (1000, 3600.0))
"""The app drops the excess and says nothing."""


def app_window(to: Address) -> str:
    return str(to).casefold()


def robot_window(to: Address) -> str:
    return f"robot {app_window(to)}"
