"""Slack's ways of saying no."""

import math

from ..wire import Answer


class SlackError(Exception):
    def __init__(self, code: str, **details: object) -> None:
        super().__init__(code)
        self.code = code
        self.details = details

    def answer(self) -> Answer:
        return Answer({"ok": False, "error": self.code, **self.details})


class RateLimited(SlackError):
    def __init__(self, wait: float) -> None:
        super().__init__("ratelimited")
        self.headers = {"Retry-After": str(math.ceil(wait))}

    def answer(self) -> Answer:
        return Answer(super().answer().body, 429, self.headers)


def invalid(code: str, problems: list[str]) -> SlackError:
    messages = [f"[ERROR] {problem}" for problem in problems]
    return SlackError(code, errors=problems, response_metadata={"messages": messages})
