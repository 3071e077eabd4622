"""Spreads points over the unit square. It loads the program through `sys.path`, and uses numpy."""

import os
import sys

import numpy as np

POINTS = 9


def least_distance(points):
    distances = np.linalg.norm(points[:, None] - points[None], axis=-1)
    return float(distances[np.triu_indices(POINTS, 1)].min())


def evaluate(program_path):
    try:
        sys.path.insert(0, os.path.dirname(program_path))
        program = __import__(os.path.splitext(os.path.basename(program_path))[0])
        points = np.asarray(program.place(POINTS), dtype=float)
        if points.shape != (POINTS, 2) or points.min() < 0 or points.max() > 1:
            raise ValueError("the points must lie in the unit square")
        distance = least_distance(points)
        return {"distance": distance, "combined_score": distance / 0.5}
    except Exception as error:
        return {"combined_score": 0.0, "error": str(error)}
