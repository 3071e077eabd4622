"""Flips one spin, or now and then more."""

import random

import wasmeval


def propose(context: wasmeval.Context) -> dict[str, object]:
    row = list(str(context.files["spins.txt"]).strip())
    places = random.sample(range(len(row)), random.choice([1, 1, 2, 2, 3]))
    for place in places:
        row[place] = "-" if row[place] == "+" else "+"
    return {"description": f"Flip {sorted(places)}", "files": {"spins.txt": "".join(row) + "\n"}}
