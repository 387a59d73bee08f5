"""The E- and M-step of a Gaussian component in d columns.

    log f(x) = log |W| − ½ ‖W (x − mean)‖² − d · log √2π,   where Σ⁻¹ = WᵀW
    M-step:  meanₖ = Σ γₖ · x / Nₖ
             Σₖ = Σ γₖ · (x − meanₖ)(x − meanₖ)ᵀ / Nₖ

The sums are taken about the present mean, in δ = x − mean, which keeps their precision.
"""

import math
from typing import NamedTuple

from mixcheck.data import Array
from mixcheck.em.engine.kernels import Block, Expected
from mixcheck.em.engine.native.compiled import either, helper
from mixcheck.em.engine.native.memory import scratch
from mixcheck.em.engine.native.packing import unpack
from mixcheck.em.families.gaussian.triangles import (
    Structure,
    add_combination,
    add_products,
    at,
    first_column,
    invert_root,
    whitener,
)

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


class Component(NamedTuple):
    mean: Array  # (d,)
    factor: Array  # the triangle of W, with its diagonal in logs


class Moments(NamedTuple):
    """A component's statistics."""

    first: Array  # (d,): Σ γ · δ
    rows: Array  # (d,): Σ γ, once for each row of W, since a prior adds more to the later ones
    second: Array  # the triangle of Σ γ · δδᵀ


@either
def n_sums(d: int) -> int:
    """The length of a component's `Moments`."""
    return 2 * d + d * (d + 1) // 2


@helper
def as_component(values: Array, d: int) -> Component:
    return Component(values[:d], values[d : d + at(d, 0)])


@helper
def as_moments(sums: Array, d: int) -> Moments:
    return Moments(sums[:d], sums[d : 2 * d], sums[2 * d :])


def log_density(component: Array, block: Block, out: Array) -> None:
    """With z = W (x − mean), the sum over i of log Wᵢᵢ − ½ zᵢ² − log √2π. out (rows,)."""
    structure, x = unpack(Structure, block.settings), block.columns  # x is (d, rows)
    mean, factor = as_component(component, structure.d)
    from_earlier = scratch(len(out))  # Σ Wᵢⱼ xⱼ over j < i
    for row in range(len(out)):
        out[row] = from_earlier[row] = 0.0
    for i in range(structure.d):
        diagonal, constant = whitener(factor, i, i), factor[at(i, i)] - LOG_ROOT_TWO_PI
        at_mean = diagonal * mean[i]
        if structure.correlated:
            add_combination(from_earlier, factor[at(i, 0) : at(i, i)], x)
            for j in range(i):
                at_mean += factor[at(i, j)] * mean[j]
        for row in range(len(out)):
            z = from_earlier[row] + diagonal * x[i, row] - at_mean
            out[row] += constant - 0.5 * z * z
            from_earlier[row] = 0.0


def accumulate(component: Array, block: Block, gamma: Array, sums: Array) -> None:
    """Add to the component's `Moments`. gamma (rows,)."""
    structure, x = unpack(Structure, block.settings), block.columns
    mean, moments = as_component(component, structure.d).mean, as_moments(sums, structure.d)
    weighted = scratch(structure.d, len(gamma))  # γ · δ
    for i in range(structure.d):
        centre, rows, first, square = mean[i], 0.0, 0.0, 0.0
        for row in range(len(gamma)):
            delta = x[i, row] - centre
            weighted[i, row] = gamma[row] * delta
            rows += gamma[row]
            first += gamma[row] * delta
            square += gamma[row] * delta * delta
        moments.rows[i] += rows
        moments.first[i] += first
        moments.second[at(i, i)] += square
        if structure.correlated:
            add_products(moments.second[at(i, 0) : at(i, i)], weighted, x[i], centre)


@helper
def move_means(expected: Expected, structure: Structure, out: Array) -> tuple[Array, Array]:
    """Each moves by Σ γ · δ / N, and its `second` moment follows. Returns those, and `rows`."""
    d = structure.d
    for c in range(len(out)):
        moments = as_moments(expected.sums[c], d)
        old, new = as_component(expected.components[c], d), as_component(out[c], d)
        for i in range(d):
            shift = moments.first[i] / expected.size[c]
            new.mean[i] = old.mean[i] + shift
            for j in range(first_column(structure, i), i + 1):
                moments.second[at(i, j)] -= shift * moments.first[j]
    return expected.sums[:, 2 * d : n_sums(d)], expected.sums[:, d : 2 * d]


def maximise(expected: Expected, out: Array) -> None:
    """Σ = scatter / N, where no structure is `decomposed`. out (K, P)."""
    structure, k = unpack(Structure, expected.settings), len(out)
    d = structure.d
    scatter, rows = move_means(expected, structure, out)
    pool(structure, scatter, rows)
    for c in range(k):  # for scatter = CCᵀ, W = √N · C⁻¹
        factor = as_component(out[c], d).factor
        invert_root(scatter[c], structure, factor)
        for i in range(d):
            for j in range(first_column(structure, i), i + 1):
                factor[at(i, j)] *= math.sqrt(rows[c, i])
            factor[at(i, i)] = math.log(factor[at(i, i)])


@helper
def pool(structure: Structure, scatter: Array, rows: Array) -> None:
    """Entries that the structure makes equal share their statistics."""
    if structure.isotropic:
        _pool_columns(scatter, rows)
    if structure.shared:
        _pool_components(scatter)
        _pool_components(rows)


@helper
def _pool_columns(scatter: Array, rows: Array) -> None:
    """Give each column the totals of all, so that their variances come out equal."""
    k, d = rows.shape
    for c in range(k):
        all_scatter = all_rows = 0.0
        for i in range(d):
            all_scatter += scatter[c, at(i, i)]
            all_rows += rows[c, i]
        for i in range(d):
            scatter[c, at(i, i)], rows[c, i] = all_scatter, all_rows


@helper
def _pool_components(values: Array) -> None:
    """Give each component the total of all."""
    for i in range(values.shape[1]):
        total = 0.0
        for c in range(len(values)):
            total += values[c, i]
        for c in range(len(values)):
            values[c, i] = total


def score(expected: Expected, out: Array) -> None:
    """For the mean, WᵀW Σ γ · δ. out (K, P)."""
    structure = unpack(Structure, expected.settings)
    d = structure.d
    for c in range(len(out)):
        factor = as_component(expected.components[c], d).factor
        moments, gradient = as_moments(expected.sums[c], d), as_component(out[c], d)
        for i in range(d):
            z = 0.0
            for j in range(first_column(structure, i), i + 1):
                z += whitener(factor, i, j) * moments.first[j]
            for j in range(first_column(structure, i), i + 1):
                gradient.mean[j] += whitener(factor, i, j) * z
        add_factor_score(factor, moments, structure, gradient.factor)


@helper
def add_factor_score(factor: Array, moments: Moments, structure: Structure, out: Array) -> None:
    """Add the gradient of Σᵢ rowsᵢ · log Wᵢᵢ − ½ tr(W · second · Wᵀ)."""
    for i in range(structure.d):
        first, diagonal = first_column(structure, i), whitener(factor, i, i)
        for j in range(first, i + 1):
            product = diagonal * moments.second[at(i, j)]  # entry (i, j) of W · second
            for m in range(first, i):
                product += factor[at(i, m)] * moments.second[at(max(m, j), min(m, j))]
            if j < i:
                out[at(i, j)] -= product
            else:
                out[at(i, i)] += moments.rows[i] - diagonal * product
