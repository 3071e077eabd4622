"""Scores circles in the unit square by the sum of their radii."""

from typing import Any

import numpy as np
import wasmeval
from numpy.typing import NDArray


def evaluate(candidate: wasmeval.Candidate) -> dict[str, Any]:
    count = wasmeval.params["circles"]
    packing = candidate.pack(count)
    try:
        circles = np.array(packing, dtype=np.float64)
    except (TypeError, ValueError):
        return {"pass": False, "feedback": "the packing is not an array of numbers"}
    if fault := find_fault(circles, count):
        return {"pass": False, "feedback": fault}
    return {"pass": True, "score": circles[:, 2].sum(), "metrics": {"smallest": circles[:, 2].min()}}


def find_fault(circles: NDArray[np.float64], count: int) -> str | None:
    if circles.shape != (count, 3):
        return f"expected {count} rows of x, y and r, but the shape is {circles.shape}"
    if not np.isfinite(circles).all():
        return "a number is not finite"
    centres, radii = circles[:, :2], circles[:, 2:]
    if (radii < 0).any():
        return f"circle {radii.argmin()} has a negative radius"
    outside = ((centres - radii < 0) | (centres + radii > 1)).any(axis=1)
    if outside.any():
        return f"circle {outside.argmax()} is not inside the square"
    gaps = np.linalg.norm(centres[:, None] - centres, axis=2) - (radii + radii.T)
    np.fill_diagonal(gaps, 0)
    if gaps.min() < 0:
        first, second = divmod(int(gaps.argmin()), count)
        return f"circles {first} and {second} overlap by {-gaps.min():.3g}"
    return None
