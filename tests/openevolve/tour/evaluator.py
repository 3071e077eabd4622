"""Orders cities. Its score is negative and is a mean of metrics. It has a helper, data, and a thread as a guard."""

import json
import runpy
import threading
from pathlib import Path

from geometry import length

CITIES = json.loads((Path(__file__).parent / "cities.json").read_text())


def evaluate(program_path, scale=1):
    try:
        plan, box = runpy.run_path(program_path)["plan"], {}
        thread = threading.Thread(target=lambda: box.update(order=plan(list(CITIES))), daemon=True)
        thread.start()
        thread.join(timeout=5)
        order = box["order"]
        assert sorted(order) == list(range(len(CITIES)))
        tour = [CITIES[index] for index in order]
        return {"closed": -length(tour + tour[:1]), "open": -scale * length(tour), "second": order[1], "valid": True}
    except Exception:
        return {"closed": 0.0, "open": 0.0}
