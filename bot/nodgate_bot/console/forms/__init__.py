"""Forms drawn from a JSON Schema."""

from nodgate_bot.console.forms.form import Form

__all__ = ["Form"]
