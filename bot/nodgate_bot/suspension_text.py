"""What a suspension will end or has ended, in the same words for the console and the command line."""

from typing import Literal

from nodgate_bot.words import Sentence, Words
from nodgate_engine.records import Effects


def effect_lines(effects: Effects, say: Words, tense: Literal["will", "did"]) -> list[Sentence]:
    counts = effects.model_dump() | {"keys": len(effects.keys), "policies": len(effects.policies)}
    names = {"keys": ", ".join(effects.keys), "policies": ", ".join(effects.policies)}
    lines = [say(f"suspend.{tense}.{name}", count=count, **names) for name, count in counts.items() if count]
    return lines or [say(f"suspend.{tense}.nothing")]
