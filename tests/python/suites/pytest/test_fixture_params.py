"""Fixtures with parameters, alone and with a table."""

import pytest

import solution


@pytest.fixture(params=[solution.Stack, solution.Queue], ids=["stack", "queue"])
def container(request):
    return request.param()


@pytest.fixture
def doubled(request):
    return solution.add(request.param, request.param)


def test_empty(container):
    assert not container


@pytest.mark.parametrize("item", [1, "a"])
def test_round_trip(item, container):
    container.push(item)
    assert container.pop() == item


@pytest.mark.parametrize("doubled", [1, 2], indirect=True)
def test_indirect(doubled):
    assert doubled == 2
