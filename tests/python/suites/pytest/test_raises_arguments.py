"""Every argument of `raises`."""

import errno

import pytest

from solution import divide


def test_check_holds():
    with pytest.raises(ZeroDivisionError, check=lambda error: "zero" in str(error)):
        divide(1, 0)


def test_check_does_not_hold():
    with pytest.raises(ZeroDivisionError, check=lambda error: False):
        divide(1, 0)


def test_check_alone():
    with pytest.raises(check=lambda error: error.errno == errno.EACCES):
        raise OSError(errno.EACCES, "no")


def test_match_before_check():
    with pytest.raises(ZeroDivisionError, match="other", check=lambda error: True):
        divide(1, 0)


def test_match_sees_notes():
    error = ValueError("first")
    error.add_note("second")
    with pytest.raises(expected_exception=ValueError, match="second"):
        raise error


def test_unknown_keyword():
    with pytest.raises(ZeroDivisionError, message="gone"):
        divide(1, 0)


def test_nothing_to_match():
    with pytest.raises(()):
        divide(1, 0)


def test_pattern_in_the_place_of_a_function():
    pytest.raises(TypeError, "pattern")
