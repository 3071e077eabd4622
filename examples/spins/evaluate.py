"""The energy of a Sherrington-Kirkpatrick spin glass, whose couplings follow from the seed."""

import itertools
import random
from pathlib import Path

SPINS = 20


def evaluate() -> dict[str, object]:
    row = Path("/candidate/spins.txt").read_text().strip()
    if len(row) != SPINS or set(row) - {"+", "-"}:
        return {"pass": False, "feedback": f"Write {SPINS} signs, each + or -."}
    couplings = [byte - 128 for byte in random.randbytes(SPINS * SPINS)]
    pairs = zip(itertools.combinations(row, 2), couplings, strict=False)
    return {"pass": True, "score": sum(coupling if a == b else -coupling for (a, b), coupling in pairs)}
