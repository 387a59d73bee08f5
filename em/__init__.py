"""Mixtures fitted by hand-written EM. Nothing here imports PyMC.

`engine` is the algorithm, and `families` has each family's formulas. `search` runs EM from many
starts, and `inference` says how far to trust where it ended.
"""

from mixcheck.em.families.binomial import Binomial
from mixcheck.em.families.categorical.family import Categorical
from mixcheck.em.families.family import Family, Finding
from mixcheck.em.families.gaussian.family import Gaussian
from mixcheck.em.families.gaussian.structures import (
    DIAG,
    FULL,
    SPHERICAL,
    STRUCTURES,
    TIED,
    Covariance,
)
from mixcheck.em.families.gaussian.student import StudentT
from mixcheck.em.families.m_steps import ClosedForm, Newton
from mixcheck.em.families.mixed import Mixed
from mixcheck.em.families.named import FAMILIES, family_named
from mixcheck.em.families.overdispersed.beta_binomial import BetaBinomial
from mixcheck.em.families.overdispersed.negative_binomial import NegativeBinomial
from mixcheck.em.families.parameters import NonNegative, Parameters, Positive, Probability, Real
from mixcheck.em.families.poisson import Poisson
from mixcheck.em.fitting import fit
from mixcheck.em.inference.bootstrap import Bootstrap, bootstrap
from mixcheck.em.mixture import Mixture
from mixcheck.em.result import Fit, Optimum
from mixcheck.em.simulation import Recovery, Simulation, recover, simulate

__all__ = [
    "DIAG",
    "FAMILIES",
    "FULL",
    "SPHERICAL",
    "STRUCTURES",
    "TIED",
    "BetaBinomial",
    "Binomial",
    "Bootstrap",
    "Categorical",
    "ClosedForm",
    "Covariance",
    "Family",
    "Finding",
    "Fit",
    "Gaussian",
    "Mixed",
    "Mixture",
    "NegativeBinomial",
    "Newton",
    "NonNegative",
    "Optimum",
    "Parameters",
    "Poisson",
    "Positive",
    "Probability",
    "Real",
    "Recovery",
    "Simulation",
    "StudentT",
    "bootstrap",
    "family_named",
    "fit",
    "recover",
    "simulate",
]
