"""Gives back what it was given."""

store = []


def keep(value):
    store[:] = [value]


def kept():
    return store[0]
