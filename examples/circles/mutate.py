"""Varies one of the constants at the top of pack.py."""

import random
import re
from typing import Any

import wasmeval


def propose(context: wasmeval.Context) -> dict[str, Any]:
    source = str(context.files["pack.py"])
    constant = random.choice(list(re.finditer(r"^([A-Z]+) = ([\d.e-]+)$", source, re.MULTILINE)))
    name, old = constant.groups()
    scaled = float(old) * 2 ** random.uniform(-1, 1)
    new = random.randrange(10**6) if name == "START" else round(scaled) if old.isdigit() else float(f"{scaled:.3g}")
    changed = f"{source[: constant.start()]}{name} = {new}{source[constant.end() :]}"
    return {"description": f"Change {name} from {old} to {new}", "files": {"pack.py": changed}}
