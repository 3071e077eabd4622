"""Flips one spin."""

import random

import wasmeval


def propose(context: wasmeval.Context) -> dict[str, object]:
    row = list(str(context.files["spins.txt"]).strip())
    place = random.randrange(len(row))
    row[place] = "-" if row[place] == "+" else "+"
    return {"description": f"Flip spin {place}", "files": {"spins.txt": "".join(row) + "\n"}}
