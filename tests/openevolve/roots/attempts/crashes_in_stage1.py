def root(number):
    return missing(number)  # noqa: F821
