# EVOLVE-BLOCK-START
def root(number):
    guess = 1.0
    for _ in range(3):
        guess = (guess + number / guess) / 2
    return guess


# EVOLVE-BLOCK-END
