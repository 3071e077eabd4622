"""Always travels to the nearest city that is left."""

import math


def tour(cities: list[list[int]]) -> list[int]:
    order = [0]
    left = list(range(1, len(cities)))
    while left:
        distances = [math.dist(cities[order[-1]], cities[city]) for city in left]
        order.append(left.pop(distances.index(min(distances))))
    return order
