def root(number):
    if number == 30:
        raise ValueError("not this one")
    return number**0.5
