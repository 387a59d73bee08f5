"""The estimators for measurements."""

import numpy as np

from mixcheck.data import Array
from mixcheck.em import (
    Gaussian,
    StudentT,
)
from mixcheck.em.engine.loop import MAX_ITER
from mixcheck.em.estimators.base import MixtureEstimator, RandomState
from mixcheck.em.families.gaussian.elliptical import Elliptical
from mixcheck.em.families.gaussian.parameters import whiteners


class GaussianMixture(MixtureEstimator):
    """Like scikit-learn's, but from many starts, to a tight tolerance, and with no `reg_covar`.

    Parameters
    ----------
    n_components : K.
    covariance_type : "full", "tied", "diag", "spherical", or one of mclust's codes.
    tol : the gain in total log-likelihood, not the mean, at which to stop. None follows the data.
    max_iter : the most steps from one start.
    n_init : exactly this many starts. None searches until the best optimum keeps being found.
    random_state : a whole number gives what `fit` gives with that seed.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_ : as in scikit-learn.
    converged_, n_iter_, lower_bound_ : likewise.
    result_ : the `Fit`, which loses its rows when the estimator is pickled.
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float | None = None,
        max_iter: int = MAX_ITER,
        n_init: int | None = None,
        random_state: RandomState = None,
    ) -> None:
        super().__init__(
            n_components, tol=tol, max_iter=max_iter, n_init=n_init, random_state=random_state
        )
        self.covariance_type = covariance_type

    def _family(self) -> Elliptical:
        return Gaussian(self.covariance_type)

    def _keep_components(self) -> None:
        covariance = self.result_.parameters["covariance"]
        # As in scikit-learn, U is upper triangular, and the precision is U Uᵀ.
        declared = self.result_.mixture.product.declared["covariance"]
        whitener = whiteners(self.result_.theta.components[:, declared.span], declared.units.d)
        root = np.triu((whitener @ declared.units.inverse).mT)
        self.covariances_ = self._compact(covariance)
        self.precisions_cholesky_ = self._compact(root)
        self.precisions_ = self._compact(root @ root.mT)
        self.means_ = self.result_.parameters["mean"]

    def _compact(self, matrices: Array) -> Array:
        """(K, d, d) in scikit-learn's shape for this structure."""
        structure = self._family().covariance
        if not structure.correlated:
            matrices = matrices.diagonal(0, 1, 2).copy()
        if structure.isotropic:
            matrices = matrices[:, 0]
        return matrices[0] if structure.shared else matrices


class StudentTMixture(GaussianMixture):
    """Heavy tails. The arguments are as in `GaussianMixture`.

    Attributes
    ----------
    means_, scales_ : the second in the shape of a Gaussian's `covariances_`.
    df_ : the degrees of freedom, which may be infinite.
    """

    def _family(self) -> StudentT:
        return StudentT(self.covariance_type)

    def _keep_components(self) -> None:
        parameters = self.result_.parameters
        self.means_, self.scales_ = parameters["mean"], self._compact(parameters["scale"])
        self.df_ = float(parameters["df"][0])
