"""WeCom's way of saying no: HTTP 200 with an errcode."""

from ..wire import Answer


class WeComError(Exception):
    def __init__(self, code: int, message: str, **details: object) -> None:
        super().__init__(f"{code} {message}")
        self.body = {"errcode": code, "errmsg": message, **details}

    def answer(self) -> Answer:
        return Answer(self.body)
