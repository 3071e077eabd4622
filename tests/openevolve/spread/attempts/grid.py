def place(count):
    return [(index % 3 / 2, index // 3 / 2) for index in range(count)]
