"""The posterior of a mixture: its modes, and draws from it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mixcheck.data import Array, InputError
from mixcheck.em import Mixture
from mixcheck.em.mixture import whole_number
from mixcheck.em.steps import Problem, log_prior, work_a_row
from mixcheck.em.streams import stream
from mixcheck.models.draws import Draws
from mixcheck.models.modes import LEAST_MASS, Mode, Survey, survey
from mixcheck.models.nuts import run_nuts
from mixcheck.models.overlay import overlay
from mixcheck.models.prior import Prior
from mixcheck.models.target import place
from mixcheck.models.territory import MOST_FENCED

CHAINS, DRAWS, TUNE, TARGET_ACCEPT = 4, 1000, 150, 0.85
MOST_MODES = 6  # that are sampled
MOST_PARAMETERS = 1000
FEWEST_DRAWS = 100  # that the default is cut to, for lack of room
MOST_WORK = 2_000_000_000  # a pass: about 1,600,000 rows of ten columns at K=8
MOST_NUMBERS = 200_000_000  # chains × draws × numbers a draw, in which a covariance is d × d
# With this many rows a parameter, one whitened mode is nearly a standard normal. nutpie can then
# follow that part exactly, and a quarter turn gives a new draw; a half turn would only mirror it.
NEARLY_NORMAL_ROWS = 20
NEARLY_NORMAL: dict[str, Any] = {"exact_normal_trajectory": True, "max_step_size": 1.5}
KEPT_STATISTICS = ("diverging", "energy", "step_size", "depth", "n_steps", "mean_tree_accept")


def check_size(mixture: Mixture) -> None:
    """Refuse at once a posterior that would take hours."""
    if mixture.n_parameters > MOST_PARAMETERS:
        raise InputError(
            f"This posterior has {mixture.n_parameters:,} parameters, and the limit is "
            f"{MOST_PARAMETERS:,}. Use fewer columns, a lower K, a simpler --covariance, or `fit`."
        )
    rows = len(mixture.rows.values)
    if (most := MOST_WORK // work_a_row(mixture.slots)) < rows:
        raise InputError(
            f"This model can be sampled on at most {most:,} distinct rows, not {rows:,}. "
            "Use a random sample of them, or `fit`."
        )


@dataclass(frozen=True, eq=False)
class Posterior:
    mixture: Mixture
    prior: Prior
    seed: int
    effort: float = 1  # multiplies the budget of the search for modes
    revealed: Survey | None = None  # that search's result, once more modes have been added to it

    def __post_init__(self) -> None:
        whole_number("seed", self.seed, 0)
        check_size(self.mixture)

    @cached_property
    def problem(self) -> Problem:
        return self.prior.added_to(self.mixture)

    @cached_property
    def survey(self) -> Survey:
        return self.revealed or survey(self.mixture, self.problem, self.seed, self.effort)

    @property
    def modes(self) -> list[Mode]:
        return self.survey.modes

    def revealed_by(self, tables: Iterable[Array]) -> "Posterior":
        """The same posterior, with any missed modes that MAP-EM reaches from these tables."""
        wider = self.survey.revealed_by(tables)
        return self if wider is self.survey else replace(self, revealed=wider)

    @property
    def sampled_modes(self) -> list[Mode]:
        most = MOST_MODES if self.mixture.k <= MOST_FENCED else 1
        return [mode for mode in self.modes[:most] if mode.laplace_mass >= LEAST_MASS]

    def settings(
        self,
        draws: int | None = None,
        tune: int = TUNE,
        chains: int = CHAINS,
        target_accept: float = TARGET_ACCEPT,
    ) -> dict[str, Any]:
        """The sampler's settings, checked and with the defaults filled in."""
        most = self.most_steps(whole_number("chains", chains, 2))
        room = most - whole_number("tune", tune, 20)
        if draws is None:  # a wide diagonal model has few parameters, but large draws
            draws = min(DRAWS, max(room, FEWEST_DRAWS))
        if not 0 < target_accept < 1:
            raise InputError(f"target_accept must lie between 0 and 1, not {target_accept}.")
        if whole_number("draws", draws, 10) > room:
            raise InputError(
                f"With {chains} chains, this model has room for {most:,} draws and tuning steps."
            )
        return {"draws": draws, "tune": tune, "chains": chains, "target_accept": target_accept}

    def log_prior(self, tables: Array) -> Array:
        """Of tables (chains, draws, K, width), with no Jacobian and up to a constant."""
        flat = tables.reshape(-1, *tables.shape[2:])
        unused = np.zeros(flat.shape[1:])
        unconstrained = np.array([log_prior(self.problem, table, unused) for table in flat])
        return self.prior.log_density(self.mixture, flat, unconstrained).reshape(tables.shape[:2])

    def most_steps(self, chains: int) -> int:
        return MOST_NUMBERS // (chains * (2 * self.mixture.slots.size + 30))

    def draw(self, stage: str = "Sampling the posterior", **given: Any) -> Draws:
        """Sample once, with any of the `settings` given."""
        mixture, settings = self.mixture, self.settings(**given)
        draws, chains = settings["draws"], settings["chains"]
        rng = stream(self.seed, f"{draws} draws at {settings['target_accept']}")
        target = overlay(mixture, self.problem, self.sampled_modes)
        ample = mixture.data.n_obs >= NEARLY_NORMAL_ROWS * mixture.n_parameters
        integrator = NEARLY_NORMAL if ample and not target.fenced else {}
        record, stats = run_nuts(
            target, stage, seed=int(rng.integers(2**62)), **settings | integrator
        )
        z, chance = np.split(record.reshape(chains * draws, -1), [mixture.n_parameters], axis=1)
        mode = (chance.cumsum(axis=1)[:, :-1] < rng.random((len(z), 1))).sum(axis=1)
        tables, prior, rest = place(target, mode, np.ascontiguousarray(z))
        term = stats["logp"].ravel() + np.log(chance[np.arange(len(z)), mode])
        log_likelihood = term - prior - rest + mixture.log_jacobian
        statistics = {name: stats[name] for name in KEPT_STATISTICS} | {
            "reached_max_treedepth": stats["maxdepth_reached"],
            "lp": log_likelihood + prior,
            "total_log_likelihood": log_likelihood,
            "total_log_prior": self.prior.log_density(mixture, tables, prior),
            "mode": mode,
        }
        statistics = {name: values.reshape(chains, draws) for name, values in statistics.items()}
        tables = tables.reshape(chains, draws, *tables.shape[1:])
        return Draws(tables, statistics, settings, "fast", masses=chance.mean(axis=0))
