def plan(cities):
    raise RuntimeError("no plan")
