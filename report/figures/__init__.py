"""Every figure of the report. Each takes a run and returns a matplotlib Figure."""

from mixcheck.report.figures.beside import plot_better_models, plot_modes, plot_rival_optima
from mixcheck.report.figures.fitted import plot_data
from mixcheck.report.figures.influence import plot_loo
from mixcheck.report.figures.items import plot_item_pairs, plot_profiles
from mixcheck.report.figures.memberships import plot_memberships
from mixcheck.report.figures.parameters import plot_parameters
from mixcheck.report.figures.predictive import plot_predictive, plot_prior_sensitivity
from mixcheck.report.figures.sampler import plot_energy, plot_ess, plot_rank, plot_trace
from mixcheck.report.figures.search import plot_convergence, plot_optima, plot_selection

__all__ = [
    "plot_better_models",
    "plot_convergence",
    "plot_data",
    "plot_energy",
    "plot_ess",
    "plot_item_pairs",
    "plot_loo",
    "plot_memberships",
    "plot_modes",
    "plot_optima",
    "plot_parameters",
    "plot_predictive",
    "plot_prior_sensitivity",
    "plot_profiles",
    "plot_rank",
    "plot_rival_optima",
    "plot_selection",
    "plot_trace",
]
