"""The estimator for latent classes."""

from typing import Any

from mixcheck.em import (
    Categorical,
)
from mixcheck.em.engine.loop import MAX_ITER
from mixcheck.em.estimators.base import MixtureEstimator, RandomState


class CategoricalMixture(MixtureEstimator):
    """Latent classes: each column of X is an item, whose levels are words or codes.

    The arguments and the other attributes are as in `GaussianMixture`.

    Parameters
    ----------
    categories : for each item, its levels in order. By default, those that occur. In
        cross-validation, give them all, since a level that the fit hasn't seen is refused.

    Attributes
    ----------
    categories_ : each item's labels.
    probabilities_ : for each item, an array (K, levels).
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        categories: Any = None,
        tol: float | None = None,
        max_iter: int = MAX_ITER,
        n_init: int | None = None,
        random_state: RandomState = None,
    ) -> None:
        super().__init__(
            n_components, tol=tol, max_iter=max_iter, n_init=n_init, random_state=random_state
        )
        self.categories = categories

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _family(self) -> Categorical:
        return Categorical(() if self.categories is None else self.categories)

    def _keep_components(self) -> None:
        family, parameters = self.result_.family, self.result_.parameters
        self.categories_ = [list(labels) for labels in family.levels_by_place.values()]
        self.probabilities_ = list(family.level_probabilities(parameters).values())
