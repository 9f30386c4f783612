import json

import pytest

from nodgate_bot.sandbox.wecom.simulator import Envelope, Keys
from tests.support.paths import DATA

VECTORS = json.loads((DATA / "wecom-crypto.json").read_bytes())["vectors"]


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["name"])
def test_vector(vector):
    keys = Keys(vector["token"], vector["encoding_aes_key"], vector["receiveid"])
    envelope = Envelope(vector["encrypt"], vector["msg_signature"], vector["timestamp"], vector["nonce"])
    if vector["expect"] != "ok":
        with pytest.raises(ValueError, match=vector["expect"].removeprefix("reject_")):
            keys.unseal(envelope)
        return
    assert keys.unseal(envelope) == vector["plaintext"]
    prefix = bytes.fromhex(vector["random_hex"])
    assert keys.seal(vector["plaintext"], envelope.timestamp, envelope.nonce, prefix) == envelope
