import itertools
import math


def length(path):
    return sum(math.dist(*leg) for leg in itertools.pairwise(path))
