"""The normal and Student t densities of a row, as PyTensor graphs.

pm.MvNormal and pm.MvStudentT would solve one linear system for each row and component, which makes
sampling nine times as slow. Here each component's root is inverted once.
"""

from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt


class Distance(NamedTuple):
    """Of each row from each component, (rows, K)."""

    squared: Any  # Mahalanobis
    log_volume: Any  # half the covariance's log determinant
    cells: Any  # over which both are taken

    def normal_log_density(self) -> Any:
        return -self.squared / 2 - self.log_volume - self.cells * np.log(2 * np.pi) / 2

    def t_log_density(self, df: Any) -> Any:
        power = (df + self.cells) / 2
        constant = pt.gammaln(power) - pt.gammaln(df / 2) - self.cells * pt.log(df * np.pi) / 2
        return constant - self.log_volume - power * pt.log1p(self.squared / df)


def inverse_root(covariance: Any) -> Any:
    return pt.linalg.inv(pt.linalg.cholesky(covariance))


def log_det_of_root(root: Any) -> Any:
    return pt.log(pt.diagonal(root, axis1=-2, axis2=-1)).sum(axis=-1)


def _distance(offsets: Any, whitener: Any, cells: Any) -> Distance:
    z = (whitener * offsets[..., None, :]).sum(axis=-1)
    return Distance((z**2).sum(axis=-1), -log_det_of_root(whitener), cells)


def _over_all_cells(values: Any, mean: Any, covariance: Any) -> Distance:
    return _distance(values - mean, inverse_root(covariance), mean.shape[-1])


def _over_seen_cells(values: Any, is_seen: Any, mean: Any, covariance: Any) -> Distance:
    """In place of each missing cell stands an independent one, at its mean."""
    patterns, number = np.unique(is_seen, axis=0, return_inverse=True)
    both_seen = patterns[:, None, :, None] & patterns[:, None, None, :]
    whiteners = inverse_root(pt.where(both_seen, covariance, np.eye(is_seen.shape[1])))
    offsets = pt.where(is_seen[:, None], values[:, None] - mean, 0)
    return _distance(offsets, whiteners[number], is_seen.sum(axis=1, keepdims=True))


def normal_components(mean: Any, covariance: Any) -> Any:
    return pm.CustomDist.dist(
        mean,
        covariance,
        dist=lambda mean, covariance, size: pm.MvNormal.dist(mean, cov=covariance, size=size),
        logp=lambda *arguments: _over_all_cells(*arguments).normal_log_density(),
        signature="(d),(d,d)->(d)",
        class_name="MvNormal",
    )


def t_components(mean: Any, scale: Any, df: Any) -> Any:
    return pm.CustomDist.dist(
        mean,
        scale,
        df,
        dist=lambda mean, scale, df, size: pm.MvStudentT.dist(df, mu=mean, scale=scale, size=size),
        logp=lambda values, mean, scale, df: _over_all_cells(values, mean, scale).t_log_density(df),
        signature="(d),(d,d),()->(d)",
        class_name="MvStudentT",
    )


def marginal_log_density(values: Any, is_seen: Any, mean: Any, covariance: Any) -> Any:
    return _over_seen_cells(values, is_seen, mean, covariance).normal_log_density()


def marginal_t_log_density(values: Any, is_seen: Any, mean: Any, scale: Any, df: Any) -> Any:
    return _over_seen_cells(values, is_seen, mean, scale).t_log_density(df)
