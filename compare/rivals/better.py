"""The models that beat a comparison's fit, for its report to draw.

A run records only their scores, so they are fitted again, by the steps that first found them.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mixcheck.compare.rivals.fitting import larger_models, other_shapes, smaller_model
from mixcheck.compare.rivals.rival import Rival
from mixcheck.em import Finding, Fit

if TYPE_CHECKING:
    import pandas as pd


def better_models(em: Fit, rivals: "pd.DataFrame", findings: list[Finding]) -> list[Rival]:
    """The rival that wins, and the smaller model that `fewer-components` names.

    Parameters
    ----------
    em, rivals, findings : a comparison's.
    """
    best = em.optima[0]  # rivals are held against our own best fit, whatever the estimate
    own = replace(
        em, estimate=best.estimate, history=np.array([best.log_likelihood]), recorded=None
    )
    found = []
    for winner in rivals[rivals["wins"].astype(bool)].itertuples():
        is_larger = winner.model == own.family.label and not winner.transforms
        tried = map(Rival, larger_models(own)) if is_larger else other_shapes(own)
        alike = [
            rival
            for rival in tried
            if rival.fit.family.label == winner.model
            and bool(rival.transforms) == bool(winner.transforms)
        ]
        found += sorted(alike, key=lambda rival: (rival.k != winner.k, rival.bic))[:1]
    if "fewer-components" in dict(findings) and (smaller := smaller_model(own)):
        found.append(Rival(smaller))
    return found
