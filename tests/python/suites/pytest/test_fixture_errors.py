"""Fixtures that are missing, skip, or raise before or after the test."""

import pytest

import solution


@pytest.fixture
def before():
    return solution.last([])


@pytest.fixture
def after():
    yield
    solution.divide(1, 0)


@pytest.fixture
def database():
    pytest.skip("no database")


def test_before(before):
    pass


def test_after(after):
    pass


def test_skipped(database):
    assert False


def test_missing(no_such_fixture):
    pass
