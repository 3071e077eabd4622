"""Fixtures that last for a class, a module or the whole run."""

import pytest

from solution import Account, next_id


@pytest.fixture(scope="session")
def run_id():
    return next_id()


@pytest.fixture(scope="class")
def account():
    return Account()


@pytest.fixture(scope="module", params=[1, 2])
def amount(request):
    return request.param


class TestFirst:
    def test_deposit(self, account, run_id):
        account.deposit(run_id)

    def test_shared(self, account):
        assert account.balance == 1


class TestSecond:
    def test_fresh(self, account, run_id):
        assert account.empty and run_id == 1


def test_balance(amount):
    assert Account(amount).balance == amount


def test_not_empty(amount):
    assert not Account(amount).empty
