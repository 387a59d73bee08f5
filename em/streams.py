"""Random streams that no user's simulation shares.

Data simulated from `default_rng(0)` and then subsampled by `default_rng(0)` would lose whole
components, because the same uniforms would choose both the labels and the rows.
"""

import numpy as np


def stream(seed: int, purpose: str) -> np.random.Generator:
    return np.random.default_rng([seed, *purpose.encode()])
