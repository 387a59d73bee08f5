"""The posterior of a mixture: its modes, and how much of it can be sampled."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mixcheck.data import Array, InputError
from mixcheck.data.validation import whole_number
from mixcheck.em import Mixture
from mixcheck.em.engine.objective import log_prior, zeros_like
from mixcheck.em.engine.state import Problem, Unconstrained
from mixcheck.models.families.prior import Prior, PriorKernels, log_jacobian
from mixcheck.models.modes import KnownModes, Mode, search_for_modes

CHAINS, DRAWS, TUNE, TARGET_ACCEPT = 4, 1000, 150, 0.85
LEAST_CHAINS, LEAST_DRAWS, LEAST_TUNE = 2, 10, 20  # that may be asked for
MOST_PARAMETERS = 1000
FEWEST_DRAWS = 100  # that the default is cut to, for lack of room
MOST_WORK = 2_000_000_000  # a pass: about 1,600,000 rows of ten columns at K=8
MOST_NUMBERS = 200_000_000  # chains × draws × numbers a draw, in which a covariance is d × d
SAMPLER_NUMBERS = 30  # that a draw takes beside its parameters
OVERHEAD = 30_000  # multiplications that a pass is worth beside its rows


class Budget(NamedTuple):
    """What sampling may cost, in all its rounds, unless the user says how many draws to take."""

    work: float  # in multiplications, of which a core does about 10¹⁰ a second…
    depth: int  # …but however many the rows, NUTS's first round may double its path this often…
    draws: int  # …and take this many draws


USUAL_BUDGET = Budget(work=1.5e12, depth=6, draws=DRAWS)
SMALL_BUDGET = Budget(work=3e11, depth=3, draws=250)  # where no posterior could bring agreement


def why_too_large(mixture: Mixture) -> str:
    """For a posterior that would take hours: the limit and the cure."""
    if mixture.n_parameters > MOST_PARAMETERS:
        return (
            f"This posterior has {mixture.n_parameters:,} parameters, and the limit is "
            f"{MOST_PARAMETERS:,}. Use fewer columns, a lower K, a simpler --covariance, or `fit`."
        )
    rows = len(mixture.rows.values)
    if (most := MOST_WORK // mixture.work_a_row) < rows:
        return (
            f"This model can be sampled on at most {most:,} distinct rows, not {rows:,}. "
            "Use a random sample of them, or `fit`."
        )
    return ""


@dataclass(frozen=True, eq=False)
class Posterior:
    mixture: Mixture
    prior: Prior
    seed: int
    effort: float = 1  # multiplies the budgets of the search for modes, and of sampling
    revealed: KnownModes | None = None  # that search's result, once more modes have been added
    budget: Budget = USUAL_BUDGET

    def __post_init__(self) -> None:
        whole_number("seed", self.seed, 0)
        if refusal := why_too_large(self.mixture):
            raise InputError(refusal)

    @cached_property
    def problem(self) -> Problem:
        return self.prior.added_to(self.mixture)

    @cached_property
    def prior_kernels(self) -> list[PriorKernels]:
        return self.prior.kernels_by_term(self.mixture)

    @cached_property
    def known(self) -> KnownModes:
        return self.revealed or search_for_modes(self.mixture, self.problem, self.seed, self.effort)

    @property
    def modes(self) -> list[Mode]:
        return self.known.modes

    def revealed_by(self, starts: Iterable[Unconstrained]) -> "Posterior":
        """The same posterior, with any missed modes that MAP-EM reaches from these starts."""
        wider = self.known.revealed_by(starts)
        return self if wider is self.known else replace(self, revealed=wider)

    def within(self, budget: Budget) -> "Posterior":
        return replace(self, revealed=self.known, budget=budget)

    @property
    def allowed_work(self) -> float:
        return self.budget.work * self.effort

    def settings(
        self,
        draws: int | None = None,
        tune: int = TUNE,
        chains: int = CHAINS,
        target_accept: float = TARGET_ACCEPT,
    ) -> dict[str, Any]:
        """The sampler's settings, checked and with the defaults filled in."""
        most = self.most_steps(whole_number("chains", chains, LEAST_CHAINS))
        room = most - whole_number("tune", tune, LEAST_TUNE)
        if draws is None:  # a wide diagonal model has few parameters, but large draws
            draws = min(DRAWS, max(room, FEWEST_DRAWS))
        if not 0 < target_accept < 1:
            raise InputError(f"target_accept must lie between 0 and 1, not {target_accept}.")
        if whole_number("draws", draws, LEAST_DRAWS) > room:
            raise InputError(
                f"With {chains} chains, this model has room for {most:,} draws and tuning steps."
            )
        return {"draws": draws, "tune": tune, "chains": chains, "target_accept": target_accept}

    def log_prior(self, theta: Unconstrained) -> Array:
        """With θ's leading axes; with no Jacobian, so that a flat prior is constant."""
        values = [log_prior(self.problem, one, zeros_like(one)) for one in theta.each()]
        return np.reshape(values, theta.leading_shape) - log_jacobian(self.mixture, theta)

    def most_steps(self, chains: int) -> int:
        """Of a chain, for which there is room."""
        entries = self.mixture.k * (self.mixture.product.width + 1)
        return MOST_NUMBERS // (chains * (2 * entries + SAMPLER_NUMBERS))
