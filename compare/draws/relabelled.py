"""The posterior that estimates are judged by. It is finished before any estimate is seen."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mixcheck.compare.draws.relabel import relabel
from mixcheck.data import Array, Indices
from mixcheck.data.progress import progress
from mixcheck.em import Mixture
from mixcheck.em.engine.state import Unconstrained
from mixcheck.em.inference.information import standard_deviation
from mixcheck.em.search.coreset import Coreset
from mixcheck.models.datatree import to_datatree
from mixcheck.models.diagnostics import Health, health_of, r_hat, summarise
from mixcheck.models.draws import Draws
from mixcheck.models.posterior import Posterior

if TYPE_CHECKING:
    import xarray as xr

PLACED_DRAWS = 100  # that show which modes a sampler has visited
ANOTHER_STORY = 0.1  # of the rows


def another_story(theta: Unconstrained) -> float:
    """The share of rows that must change component for a fit to say something else than this one.

    Half of the smallest component is enough, since that may have gone somewhere else.
    """
    return min(ANOTHER_STORY, float(theta.weight.min()) / 2)


@dataclass(frozen=True, eq=False)
class SampledPosterior:
    """A posterior with its draws, on one labelling, and their summary."""

    posterior: Posterior
    draws: Draws  # relabelled
    orders: Indices  # draw's component j was the sampler's orders[chain, draw, j]
    coreset: Coreset
    responsibilities: Array  # the coreset's mean ones, which define the labels
    summary: dict[str, Array]
    rounds: int = 1  # of sampling
    asked: dict[str, Any] = field(default_factory=dict)  # the settings that the user gave

    @property
    def mixture(self) -> Mixture:
        return self.posterior.mixture

    @cached_property
    def health(self) -> Health:
        return health_of(self.summary, self.draws.statistics.get("diverging", np.zeros(0)))

    def order_for(self, theta: Unconstrained) -> Indices:
        """The order that puts θ on the posterior's labels."""
        return self.coreset.match(self.responsibilities, theta).order

    def aligned(self, theta: Unconstrained) -> Unconstrained:
        return theta.reordered(self.order_for(theta))

    def values(self, theta: Unconstrained) -> Array:
        """One for each row of the summary."""
        return self.mixture.flatten(self.mixture.constrain(self.aligned(theta)))

    def z(self, values: Array) -> Array:
        """How many posterior SDs each of such values is above its mean. Of df, those of 1 / df."""
        return (self.mixture.comparable(values) - self.summary["centre"]) / self.summary["spread"]

    @cached_property
    def masses(self) -> Array:
        """Of every mode found. One that the sampler didn't weigh has its Laplace mass."""
        if self.draws.masses is None:
            return np.array([mode.laplace_mass for mode in self.posterior.modes])
        left_out = [mode.laplace_mass for mode in self.posterior.modes[len(self.draws.masses) :]]
        return np.concatenate([self.draws.masses * (1 - sum(left_out)), left_out])

    @cached_property
    def is_sampled(self) -> NDArray[np.bool_]:
        """Which modes the draws come from."""
        tops = [mode.top.theta for mode in self.posterior.modes]
        if self.draws.masses is not None:
            return np.arange(len(tops)) < len(self.draws.masses)
        nearest = [
            np.argmin([self.coreset.distance(top, theta) for top in tops])
            for theta in self.draws.thinned(PLACED_DRAWS).each()
        ]
        return np.isin(np.arange(len(tops)), nearest)

    @cached_property
    def story_masses(self) -> Array:
        """For each mode, the mass of all those that group the rows much as it does."""
        tops = [mode.top.theta for mode in self.posterior.modes]
        alike = [[self.coreset.distance(a, b) < another_story(a) for b in tops] for a in tops]
        return np.array(alike) @ self.masses

    @property
    def map_theta(self) -> Unconstrained:
        """The top of the heaviest mode."""
        return self.posterior.modes[self.masses.argmax()].top.theta

    @cached_property
    def r_hat_before(self) -> Array:
        """As the sampler left the labels."""
        if (self.orders == np.arange(self.mixture.k)).all():
            return self.summary["r_hat"]
        unsorted = self.draws.permuted(self.orders.argsort(axis=-1)).theta
        return r_hat(self.mixture.flatten(self.mixture.constrain(unsorted)))

    @cached_property
    def idata(self) -> "xr.DataTree":
        tops = [self.aligned(mode.top.theta) for mode in self.posterior.modes]
        tree = to_datatree(self.posterior, self.draws, tops)
        stats = tree["sample_stats"].to_dataset()
        stats["sampler_label"] = (("chain", "draw", "cluster"), self.orders.astype(np.int8))
        tree["sample_stats"] = stats.assign_coords(cluster=np.arange(self.mixture.k))
        return tree


def relabelled(posterior: Posterior, draws: Draws) -> SampledPosterior:
    """Put the draws on one labelling, and sum them up."""
    mixture, main = posterior.mixture, draws.highest()
    if draws.masses is not None:
        main = posterior.modes[draws.masses.argmax()].top.theta
    with progress("Relabelling and diagnosing the draws"):
        coreset = Coreset.around(mixture, main)
        orders, responsibilities = relabel(coreset, draws.theta, main)
        parameters = mixture.constrain(draws.permuted(orders).theta)
        usual = mixture.usual_order(
            {n: values.mean(axis=(0, 1)) for n, values in parameters.items()}
        )
        values = mixture.flatten({n: values[:, :, usual] for n, values in parameters.items()})
        summary = summarise(values, draws.statistics.get("total_log_prior"))
        pooled = mixture.comparable(values).reshape(-1, values.shape[-1])
        summary |= {"centre": pooled.mean(axis=0), "spread": standard_deviation(pooled, axis=0)}
    orders = orders[..., usual]
    return SampledPosterior(
        posterior, draws.permuted(orders), orders, coreset, responsibilities[:, usual], summary
    )
