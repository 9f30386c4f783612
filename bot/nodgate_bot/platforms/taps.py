from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.words import Words
from nodgate_engine.approvals.decide import VoteResult
from nodgate_engine.workflow import schemas


def reply_text(ruling: VoteResult, words: Words) -> str:
    """What the person who tapped is told."""
    status = " · ".join(CardText(ruling.card, words).status) if ruling.card else ""
    return words(
        f"ruling.{ruling.code}", status=status, account=ruling.account, problems=schemas.describe(ruling.problems)
    )
