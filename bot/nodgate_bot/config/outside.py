"""Receivers of events, and outside systems that may answer requests."""

from typing import Annotated

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from pydantic import AfterValidator, Field, SecretStr, model_validator

from nodgate_bot.config.fields import ONE_OR_MORE, Secret, matching, web_address
from nodgate_engine.events.payloads import EVENT_TYPES, EventType
from nodgate_engine.values import Setting

WebhookSecret = Annotated[
    SecretStr,
    AfterValidator(
        matching(
            r"whsec_([A-Za-z0-9+/]{4}){8,}([A-Za-z0-9+/]{2}(==)?|[A-Za-z0-9+/]{3}=?)?",
            "write `whsec_` and then at least 24 bytes in base64, such as the output of `openssl rand -base64 32`",
        )
    ),
]
WebhookSecrets = Annotated[tuple[WebhookSecret, ...], Field(min_length=1), ONE_OR_MORE]
SharedSecret = Annotated[
    Secret, AfterValidator(matching(r".{32,}", "write at least 32 characters; make one with `openssl rand -hex 32`"))
]
# It travels as a signature's `keyid`, which is ASCII.
SystemName = Annotated[
    str, AfterValidator(matching(r"[A-Za-z0-9_.-]{1,64}", "a system's name has letters, digits, `_`, `.` and `-`"))
]
SystemAccount = Annotated[str, AfterValidator(matching(r"[^\x00-\x1f]{1,200}", "write their id there, on one line"))]


def _ed25519(pem: str) -> str:
    try:
        if isinstance(load_pem_public_key(pem.encode()), Ed25519PublicKey):
            return pem
    except (ValueError, UnsupportedAlgorithm):
        pass  # its message does not name the fix
    raise ValueError("write an Ed25519 public key in PEM, as `openssl pkey -pubout` prints it")


class ReceiverSettings(Setting):
    url: Annotated[Secret, AfterValidator(web_address)]
    secret: WebhookSecrets
    """Each one signs, so that a receiver can move from one to the next."""
    events: tuple[EventType, ...] = Field(EVENT_TYPES, min_length=1)
    policies: tuple[str, ...] | None = Field(None, min_length=1)


class SystemSettings(Setting):
    secret: Annotated[tuple[SharedSecret, ...], ONE_OR_MORE] = ()
    public_key: Annotated[tuple[Annotated[str, AfterValidator(_ed25519)], ...], ONE_OR_MORE] = ()

    @model_validator(mode="after")
    def _has_one_key(self) -> "SystemSettings":
        if bool(self.secret) == bool(self.public_key):
            raise ValueError("give either `secret`, for HMAC, or `public_key`, for Ed25519")
        return self
