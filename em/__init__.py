"""Mixtures fitted by hand-written EM. Nothing here imports PyMC."""

from mixcheck.em.binomial import Binomial
from mixcheck.em.bootstrap import Bootstrap, bootstrap
from mixcheck.em.covariances import DIAG, FULL, SPHERICAL, TIED, Covariance
from mixcheck.em.families import FAMILIES, family_named
from mixcheck.em.family import Family, Finding, Parameters
from mixcheck.em.fitting import fit
from mixcheck.em.gaussian import Gaussian
from mixcheck.em.mixture import Mixture
from mixcheck.em.poisson import Poisson
from mixcheck.em.result import Fit, Optimum
from mixcheck.em.simulation import Recovery, Simulation, recover, simulate

__all__ = [
    "DIAG",
    "FAMILIES",
    "FULL",
    "SPHERICAL",
    "TIED",
    "Binomial",
    "Bootstrap",
    "Covariance",
    "Family",
    "Finding",
    "Fit",
    "Gaussian",
    "Mixture",
    "Optimum",
    "Parameters",
    "Poisson",
    "Recovery",
    "Simulation",
    "bootstrap",
    "family_named",
    "fit",
    "recover",
    "simulate",
]
