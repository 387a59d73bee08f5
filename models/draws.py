"""Draws from a posterior, whoever made them."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from mixcheck.data import Array, Indices
from mixcheck.em.engine.state import Unconstrained

type SamplerName = Literal["fast", "pymc", "given"]


def evenly_spaced(total: int, most: int) -> Indices:
    return np.linspace(0, total - 1, min(most, total)).astype(int)


def given_settings(**settings: Any) -> dict[str, Any]:
    """Those that aren't left to the sampler."""
    return {name: value for name, value in settings.items() if value is not None}


@dataclass(frozen=True, eq=False)
class Draws:
    theta: Unconstrained  # with the leading axes (chains, draws)
    statistics: dict[str, np.ndarray]  # each (chains, draws); only the log-likelihood is sure
    settings: dict[str, Any]
    sampler: SamplerName
    masses: Array | None = None  # of the sampled modes, if the sampler can weigh them
    own_prior: bool = True  # False for the user's own model or draws
    likelihood_checked: bool = True  # False if theirs couldn't be compared with ours

    def permuted(self, order: Indices) -> "Draws":
        """Component j of each draw becomes its order[chain, draw, j]."""
        return replace(self, theta=self.theta.reordered(order))

    def highest(self) -> Unconstrained:
        """The draw of greatest posterior density or, if that wasn't recorded, likelihood."""
        log_density = self.statistics.get("lp", self.statistics["total_log_likelihood"])
        return self.theta.at(np.unravel_index(log_density.argmax(), log_density.shape))

    def thinned(self, most: int) -> Unconstrained:
        """Up to `most` evenly spaced draws, along one axis."""
        pooled = self.theta.reshaped(-1)
        return pooled.at(evenly_spaced(len(pooled.log_weight), most))

    @property
    def unknowns(self) -> list[str]:
        """What can't be told from these draws, in sentences."""
        sentences = []
        if self.masses is None:
            sentences.append("This sampler can't weigh modes, so their masses are unknown.")
        if not self.own_prior:
            sentences.append(
                "The prior is the user's, so there is no MAP, and the modes that are listed were "
                "found under mixcheck's default prior."
            )
        if "total_log_prior" not in self.statistics:
            sentences.append("There is no log prior, so the prior's sway is unknown.")
        if not self.likelihood_checked:
            sentences.append(
                "There is no log-likelihood to compare with mixcheck's, so it is taken on trust "
                "that the draws are for this model and these data."
            )
        if "diverging" not in self.statistics:
            sentences.append("No divergences were recorded, so there may have been some.")
        return sentences
