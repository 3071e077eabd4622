"""The candidate: an insertion sort, which is easy to beat."""


def sort(xs: list[int]) -> list[int]:
    result: list[int] = []
    for x in xs:
        place = len(result)
        while place > 0 and result[place - 1] > x:
            place -= 1
        result.insert(place, x)
    return result
