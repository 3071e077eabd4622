def place(count):
    return 1 / 0
