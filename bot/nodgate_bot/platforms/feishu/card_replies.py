"""What must follow a card before its buttons come: the rest of its text, and its files.

It keeps these in the delivery's memo, beside what `card_files.py` keeps there:

    replies         a digest of the replies with the rest of the text, and how many of them have been sent
"""

from nodgate_bot.platforms.card_files import CardFiles, as_file, key_of
from nodgate_bot.platforms.card_parts import look_of
from nodgate_bot.platforms.card_text import CardText
from nodgate_bot.platforms.feishu import uploads
from nodgate_bot.platforms.feishu.cards import MOST_IMAGES
from nodgate_bot.platforms.feishu.client import FeishuClient
from nodgate_bot.platforms.feishu.markdown import Element
from nodgate_bot.platforms.feishu.posted_card import PostedCard
from nodgate_bot.platforms.uploads import ReadFile
from nodgate_engine.files import File
from nodgate_engine.ports import CardPlace, Chunks

_ON_THE_CARD = "image "
"""Before the key of an image that the card itself shows. Any other file's id is that of its message."""


class CardReplies:
    def __init__(
        self, api: FeishuClient, text: CardText, rest: list[Element] | None, posted: PostedCard, place: CardPlace
    ) -> None:
        """`rest` is None for a text that goes as a file."""
        self._api = api
        self._text = text
        self._rest = rest
        self._digest = look_of(rest) if rest else ""
        self._posted = posted
        self._memo = place.memo
        self._files = CardFiles(text, place.memo)

    @property
    def is_complete(self) -> bool:
        return self._sent >= (1 if self._rest is None else len(self._rest)) and not self._files.missing

    @property
    def images(self) -> list[tuple[File, str]]:
        """Those for the card itself, each with its key."""
        arrived = self._files.images
        return [(file, each.removeprefix(_ON_THE_CARD)) for file, each in arrived if each.startswith(_ON_THE_CARD)]

    async def fill(self, read: ReadFile) -> None:
        """Raises TryLater or Undeliverable."""
        if self._rest is None and not self._sent:
            await self._files.send(*await as_file(self._text), self._send_file)
            self._memo["replies"] = [self._digest, 1]
        for at, reply in list(enumerate(self._rest or ()))[self._sent :]:
            await self._posted.reply("interactive", reply, self._digest, at)
            self._memo["replies"] = [self._digest, at + 1]
        await self._files.add_missing(read, self._send_file)

    @property
    def _sent(self) -> int:
        """Those of another cut do not count, as after a change of language."""
        digest, count = self._memo.get("replies", (None, 0))
        return int(count) if digest == self._digest else 0

    async def _send_file(self, file: File, chunks: Chunks) -> str:
        key = await uploads.image_key(self._api, file, chunks)
        if key and len(self.images) < MOST_IMAGES:
            return _ON_THE_CARD + key
        if key:
            return await self._posted.reply("image", {"image_key": key}, key_of(file))
        content = {"file_key": await uploads.file_key(self._api, file, chunks)}
        return await self._posted.reply("file", content, key_of(file))
