import numpy as np


# EVOLVE-BLOCK-START
def place(count):
    angles = np.arange(count) * 2 * np.pi / count
    return 0.5 + 0.5 * np.stack([np.cos(angles), np.sin(angles)], axis=1)


# EVOLVE-BLOCK-END
