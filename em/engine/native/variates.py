"""Random numbers that NumPy's generator lacks."""

import math

from numpy.random import Generator

from mixcheck.em.engine.native.compiled import helper


@helper
def log_gamma(shape: float, rng: Generator) -> float:
    """The log of a Gamma(shape, 1) draw. With a small shape, the draw itself would underflow."""
    if shape >= 1:
        return math.log(rng.standard_gamma(shape))
    return math.log(rng.standard_gamma(shape + 1)) + math.log1p(-rng.random()) / shape
