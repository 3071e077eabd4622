"""Arguments that few tests use."""

from datetime import datetime, timedelta

import pytest

from solution import add


def test_approx_times():
    assert datetime(2024, 1, 1, 0, 0, 1) == pytest.approx(datetime(2024, 1, 1), abs=timedelta(seconds=2))
    assert timedelta(seconds=add(100, 2)) != pytest.approx(timedelta(seconds=100), rel=0.01)


def test_approx_of_a_set():
    assert pytest.approx({1.0}) == {1.0}


def test_negative_tolerance():
    assert add(1.0, 1.0) != pytest.approx(3.0, abs=-1)


def test_version_is_met():
    assert pytest.importorskip("json", minversion="2.0.0", reason="old")


def test_version_is_not_met():
    pytest.importorskip("json", "2.0.10")


@pytest.mark.xfail(raises=pytest.raises(ValueError, match="other"))
def test_xfail_with_a_matcher():
    raise ValueError("this")


@pytest.mark.usefixtures("absent")
def test_missing_fixture():
    pass


@pytest.fixture
def twice():
    yield 1
    yield 2


def test_fixture_that_yields_twice(twice):
    pass


@pytest.fixture(scope="module")
def doubled(n):
    return add(n, n)


@pytest.mark.parametrize("n", [1, 2], scope="module")
def test_shared_fixture_follows_its_parameter(n, doubled):
    assert doubled == 2 * n


class TestMethods:
    @pytest.mark.skip
    @staticmethod
    def test_static():
        assert False

    @pytest.mark.parametrize("n", [1])
    @classmethod
    def test_class(cls, n):
        assert add(n, 1) == 3
