def plan(cities):
    return list(range(len(cities)))
