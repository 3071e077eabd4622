"""Gives each node in turn the lowest colour that its neighbours leave free."""


def colour(neighbours: list[list[int]]) -> list[int]:
    colours: list[int] = []
    for node, others in enumerate(neighbours):
        taken = {colours[other] for other in others if other < node}
        colours.append(min(set(range(len(taken) + 1)) - taken))
    return colours
