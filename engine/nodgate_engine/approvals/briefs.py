"""Requests without their actions, which in a loop may be thousands. They are to show, and nothing may rest on one."""

from decimal import Decimal
from typing import Any, NamedTuple

from sqlalchemy import select

from nodgate_engine.approvals.amount_settings import written
from nodgate_engine.approvals.requests import Intent
from nodgate_engine.cards import RequestState
from nodgate_engine.store.tables import requests

SELECT = select(requests.c.id, requests.c.state, requests.c.intent, requests.c.question)


class Brief(NamedTuple):
    id: str
    state: RequestState
    title: str
    intent: Intent

    @classmethod
    def of_row(cls, row: dict[str, Any]) -> "Brief":
        intent = Intent.model_validate(row["intent"] | {"actions": (), "on_decline": ()})
        return cls(row["id"], row["state"], row["question"]["title"], intent)

    @property
    def amount_text(self) -> str:
        amount = self.intent.amount
        return "" if amount is None else written(Decimal(amount), self.intent.amount_format)
