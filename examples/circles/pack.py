"""Grows circles from random places while they push each other apart."""

import numpy as np
from numpy.typing import NDArray

START = 1
GROWTH = 0.002
PUSH = 0.3
STEPS = 400

Array = NDArray[np.float64]


def pack(n: int) -> Array:
    centres = np.random.default_rng(START).uniform(0.1, 0.9, (n, 2))
    radii = np.full(n, 0.02)
    for step in range(STEPS):
        offsets, distances = separations(centres)
        overlaps = np.maximum(radii[:, None] + radii - distances, 0)
        low, high = np.maximum(radii[:, None] - centres, 0), np.maximum(centres + radii[:, None] - 1, 0)
        centres += PUSH * (((overlaps / distances)[..., None] * offsets).sum(axis=1) + low - high)
        pressure = overlaps.sum(axis=1) + (low + high).sum(axis=1)
        radii = np.maximum(radii + GROWTH * (1 - step / STEPS) - 0.1 * PUSH * pressure, 0.001)
    centres = centres.clip(0.001, 0.999)
    return np.column_stack([centres, fitted(centres, radii)])


def separations(centres: Array) -> tuple[Array, Array]:
    """The offset and distance between each two centres. A centre is far from itself."""
    offsets = centres[:, None] - centres
    return offsets, np.linalg.norm(offsets, axis=2) + 9 * np.eye(len(centres))


def fitted(centres: Array, radii: Array) -> Array:
    """Gives each circle in turn all the room that it has, less a hair for rounding."""
    distances = separations(centres)[1]
    walls = np.minimum(centres, 1 - centres).min(axis=1)
    radii = radii * min(1, (distances / (radii[:, None] + radii)).min())
    for circle in range(len(radii)):
        radii[circle] = max(min(walls[circle], (distances[circle] - radii).min()) - 1e-12, 0)
    return radii
