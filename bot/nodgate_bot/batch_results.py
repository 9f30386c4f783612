"""The words for one result of a batch, which the console and the API share."""

from nodgate_bot.platforms.taps import reply_text
from nodgate_bot.words import Sentence, Words
from nodgate_engine.records import DecisionResult


def decision_text(result: DecisionResult, words: Words) -> Sentence:
    if result.recorded:
        return words(f"vote-result.{result.code}")
    if result.vote and result.code != "changed":
        return reply_text(result.vote, words)
    return words(f"batch.result.{result.code}")
