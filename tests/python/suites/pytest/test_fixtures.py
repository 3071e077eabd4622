"""Fixtures that use, rename and override each other."""

import pytest

from solution import Account


@pytest.fixture
def balance():
    return 10


@pytest.fixture(name="account")
def make_account(balance):
    return Account(balance)


def test_withdraw(account, balance):
    account.withdraw(balance)
    assert account.empty


def test_fresh(account):
    assert account.balance == 10


@pytest.mark.parametrize("balance", [3])
def test_overridden_by_table(account):
    assert account.balance == 3


class TestRich:
    @pytest.fixture()
    def balance(self):
        return 1000

    def test_overridden_by_class(self, account):
        assert account.balance == 1000
