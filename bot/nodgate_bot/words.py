"""Everything that a card or a private answer says, in English and Chinese."""

from collections.abc import Mapping
from datetime import UTC, datetime, tzinfo

from nodgate_bot.chat import answer_phrases, card_phrases, outcome_phrases

Phrases = Mapping[str, tuple[str, str]]

PHRASES: Phrases = {**card_phrases.PHRASES, **outcome_phrases.PHRASES, **answer_phrases.PHRASES}


class Words:
    def __init__(self, language: str, timezone: tzinfo | None, phrases: Phrases = PHRASES) -> None:
        self.language = language
        self._phrases = phrases
        self._column = ("en", "zh").index(language)
        self._timezone = timezone or UTC

    def __call__(self, key: str, /, **values: object) -> str:
        return self._phrases[key][self._column].format(**values)

    def for_calls(self) -> "Words":
        """For an action that its caller runs, a phrase marked `@call` stands in for the plain one."""
        variants = {key.removesuffix("@call"): phrase for key, phrase in PHRASES.items() if key.endswith("@call")}
        return Words(self.language, self._timezone, {**self._phrases, **variants})

    def time(self, timestamp: float, *, seconds: bool = False) -> str:
        pattern = "%Y-%m-%d %H:%M:%S %Z" if seconds else "%Y-%m-%d %H:%M %Z"
        return datetime.fromtimestamp(timestamp, self._timezone).strftime(pattern)
