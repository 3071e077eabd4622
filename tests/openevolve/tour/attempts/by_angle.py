import math


def plan(cities):
    return sorted(range(len(cities)), key=lambda index: math.atan2(cities[index][1] - 4, cities[index][0] - 4))
