"""The `console` section: how people sign in, and for how long."""

from pydantic import Field

from nodgate_engine.values import Duration, Setting


class ConsoleSettings(Setting):
    session: Duration = Field(default=12 * 3600.0, gt=0)
    chat_sign_in_decides: bool = False
    """Whether a sign-in through a chat account may decide while external resume is off."""
