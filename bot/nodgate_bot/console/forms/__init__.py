"""Forms drawn from a JSON Schema."""

from nodgate_bot.console.forms.form import Form
from nodgate_bot.console.forms.phrases import PHRASES

__all__ = ["PHRASES", "Form"]
