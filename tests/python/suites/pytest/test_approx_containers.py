"""Approximate lists, tuples and dicts."""

from pytest import approx

from solution import bounds, find, normalize, shares


def test_list():
    assert normalize([1, 2]) == approx([0.333, 0.667], abs=1e-3)


def test_tuple():
    assert bounds([0.1 + 0.2, 1]) == approx((0.3, 1))


def test_length():
    assert normalize([1, 1]) == approx([0.5])


def test_dict():
    assert shares({"a": 1, "b": 2}) == approx({"b": 2 / 3, "a": 1 / 3})


def test_keys():
    assert shares({"a": 1}) == approx({"b": 1})


def test_none():
    assert find([], 1) == approx(0)


def test_nested_is_refused():
    assert [normalize([1])] == approx([[1.0]])
