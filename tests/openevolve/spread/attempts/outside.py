def place(count):
    return [(index, 0) for index in range(count)]
