"""Settings that make no sense are refused, with the fix."""

from decimal import Decimal

import pytest

from nodgate_bot.config import amount_checks, load_config
from nodgate_engine.approvals.amount_settings import AmountFormat, written
from nodgate_engine.approvals.policy import Policy
from nodgate_engine.errors import NodgateError
from tests.scenarios.amounts.kit import daily, paying

FAULTS = [
    ({"amount": None, "approval_limits": {"ann": 5}}, "this needs the policy's `amount`; add one"),
    ({"amount": None, "budget": daily(5)}, "this needs the policy's `amount`; add one"),
    ({"amount": None, "mode": "auto", "auto_budget": daily(5)}, "this needs the policy's `amount`; add one"),
    ({"amount": "inputs.cents"}, "write one expression that gives a number"),
    ({"approval_limits": {"anne": 5}}, "there is no person `anne`; did you mean `ann`?"),
    ({"approval_limits": {"role:clerk": 5}}, "nobody has the role in `role:clerk`"),
    ({"approval_limits": {"slack:U0EVE": 5}}, "write a name under `people`, or role:NAME"),
    ({"approval_limits": {"ann": -1}}, "`ann`: input should be greater than or equal to 0"),
    ({"approval_limits": {"ann": True}}, "`ann`: decimal input should be"),
    ({"budget": {"per": "1d"}}, "give it an `amount`, a `count` or both"),
    ({"auto_budget": daily(5)}, "add `mode: auto`, or remove this"),
    ({"mode": "sampled", "sample": 1, "auto_budget": daily(5)}, "lower `sample`"),
    ({"mode": "auto", "auto_budget": {"count": 0, "per": "1d"}}, "no request could be approved within this"),
]
ADVICE = [
    ({"approval_limits": {"ann": 9, "role:admin": 5}}, "the lowest limit wins, so `role:admin` holds `ann` to 5"),
    ({"approvers": ["ann", "slack:U0EVE"], "approval_limits": {"ann": 5}}, "`slack:U0EVE` has no limit"),
    ({"mode": "manual", "auto_budget": daily(5)}, "only while an admin has switched the mode"),
    ({"mode": "auto", "auto_budget": daily(5), "budget": daily(5)}, "make this the smaller"),
]


def loaded(rig, base, settings):
    rig.config = base
    return load_config(rig.write_config(policies=paying(**settings)))


async def test_a_setting_that_makes_no_sense_names_its_fix(lite):
    base = lite.config
    for settings, words in FAULTS:
        with pytest.raises(NodgateError) as refusal:
            loaded(lite, base, settings)
        assert words in str(refusal.value)


async def test_a_setting_that_will_surprise_gets_advice(lite):
    base = lite.config
    for settings, words in ADVICE:
        ((_, advice),) = amount_checks.advice(loaded(lite, base, settings).rules)
        assert words in advice


def test_only_what_decides_whose_yes_counts_changes_a_policys_hash():
    def hash_with(**settings):
        return Policy(approvers=["ann"], amount="${{ inputs.cents }}", **settings).hash

    assert hash_with() == hash_with(budget=daily(5), auto_budget=daily(1), amount_format={"decimals": 2})
    assert hash_with() != hash_with(approval_limits={"ann": 5}) == hash_with(approval_limits={"ann": 5.0})


@pytest.mark.parametrize(
    ("amount", "form", "expected"),
    [
        ("500000", None, "500000"),
        ("500000", {"currency": "$", "decimals": 2}, "$5,000.00"),
        ("1234.5", {"currency": "EUR"}, "1,234.5 EUR"),
        ("0.5", {"currency": "元", "decimals": 2}, "0.005 元"),
        ("1" + "0" * 29 + "1", {"decimals": 2}, "10,000,000,000,000,000,000,000,000,000.01"),
    ],
)
def test_an_amount_is_written_without_rounding(amount, form, expected):
    assert written(Decimal(amount), form and AmountFormat(**form)) == expected
