def plan(cities):
    return None
