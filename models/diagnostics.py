"""Each parameter's posterior in a few numbers, and whether the sampler can be believed."""

from typing import NamedTuple

import numpy as np

from mixcheck.data import Array
from mixcheck.em.inference.information import standard_deviation

MOST_R_HAT, LEAST_ESS = 1.01, 400
TAIL = 0.0005  # beyond this share of the draws, a value is out of the posterior's range


class Health(NamedTuple):
    max_r_hat: float
    min_ess_bulk: float
    min_ess_tail: float
    divergences: int

    @property
    def min_ess(self) -> float:
        return min(self.min_ess_bulk, self.min_ess_tail)

    @property
    def mixed(self) -> bool:
        return not self._replace(divergences=0).faults

    @property
    def faults(self) -> list[str]:
        checks = {
            f"R-hat is {self.max_r_hat:.3f} (at most {MOST_R_HAT})": self.max_r_hat <= MOST_R_HAT,
            f"ESS is {self.min_ess:.0f} (at least {LEAST_ESS})": self.min_ess >= LEAST_ESS,
            f"{self.divergences:,} draws diverged": self.divergences == 0,
        }
        return [fault for fault, passed in checks.items() if not passed]


@np.errstate(invalid="ignore", divide="ignore")
def r_hat(values: Array) -> Array:
    """For draws (chains, draws, parameters). A chain that never moved gives infinity."""
    from arviz_stats.base import array_stats

    if len(values) == 1:  # its halves stand in for two chains
        half = values.shape[1] // 2
        values = np.stack([values[0, :half], values[0, -half:]])
    return np.nan_to_num(array_stats.rhat(np.moveaxis(values, -1, 0)), nan=np.inf, posinf=np.inf)


def summarise(values: Array, log_prior: Array | None) -> dict[str, Array]:
    """Columns of the table, from relabelled draws (chains, draws, parameters)."""
    from arviz_stats.base import array_stats

    by_parameter = np.ascontiguousarray(np.moveaxis(values, -1, 0))
    pooled = by_parameter.reshape(len(by_parameter), -1)
    mean, sd = pooled.mean(axis=1), standard_deviation(pooled, axis=1)
    least, lower, upper, most = np.quantile(pooled, [TAIL, 0.025, 0.975, 1 - TAIL], axis=1)
    prior_shift = np.full(len(mean), np.nan)
    if log_prior is not None:
        # Raising the prior to a power α moves a mean by its covariance with the log prior, per α.
        centred = (log_prior - log_prior.mean()).ravel()
        prior_shift = (pooled - mean[:, None]) @ centred / (log_prior.size * sd)
    return {
        "mean": mean,
        "sd": sd,
        "lower": lower,
        "upper": upper,
        "least": least,
        "most": most,
        "r_hat": r_hat(values),
        "ess_bulk": array_stats.ess(by_parameter),
        "ess_tail": array_stats.ess(by_parameter, method="tail", prob=(0.05, 0.95)),
        "prior_shift": prior_shift,
    }


def health_of(summary: dict[str, Array], diverging: Array) -> Health:
    bulk, tail = (float(np.nan_to_num(summary[name]).min()) for name in ("ess_bulk", "ess_tail"))
    return Health(float(summary["r_hat"].max()), bulk, tail, int(diverging.sum()))
