import json
import time

import pytest
from yarl import URL

from nodgate_bot.platforms.wecom.callbacks import CallbackCipher, NotFromWeCom
from tests.support.paths import DATA

VECTORS = json.loads((DATA / "wecom-crypto.json").read_bytes())["vectors"]
REASONS = {"reject_receiveid": "another company", "reject_signature": "bad signature"}


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["name"])
def test_each_vector_opens_and_seals_exactly_or_is_refused(vector):
    sealer = CallbackCipher(vector["token"], vector["encoding_aes_key"], vector["receiveid"])
    envelope = [vector[name] for name in ("msg_signature", "timestamp", "nonce", "encrypt")]
    if vector["expect"] != "ok":
        with pytest.raises(NotFromWeCom, match=REASONS[vector["expect"]]):
            sealer.open(*envelope)
        return
    assert sealer.open(*envelope) == vector["plaintext"].encode()
    assert sealer.seal(vector["plaintext"].encode(), bytes.fromhex(vector["random_hex"])) == vector["encrypt"]


async def test_the_url_check_echoes_the_vector_even_after_a_proxy_has_decoded_it(lite):
    (vector,) = (each for each in VECTORS if each["kind"] == "url_verification")
    lite.clock.ahead = int(vector["timestamp"]) - time.time()
    await lite.start(
        wecom={name: vector[name] for name in ("token", "encoding_aes_key")} | {"corp_id": vector["receiveid"]}
    )
    for query in (vector["query"], vector["query_with_raw_plus"]):
        async with lite.http.get(URL(f"{lite.url}/wecom/callback?{query}", encoded=True)) as response:
            assert await response.text() == vector["plaintext"]
    assert not await lite.wecom.verify_url()
