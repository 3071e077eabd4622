def root(number):
    return number / number**0.5
