"""Where EM starts: rough partitions of the rows, each turned into parameters by one M-step."""

import math
from typing import NamedTuple

import numpy as np

from mixcheck.data import Array, Indices
from mixcheck.em.engine.native.compiled import helper, jit
from mixcheck.em.engine.state import Problem, Statistics, Unconstrained
from mixcheck.em.engine.steps import add_statistics, m_step

FAR = 1e100  # a row's squared distance from the centres, before there are any


class Recipe(NamedTuple):
    candidates: int  # rows tried for each centre by k-means++; 0 picks any row
    rounds: int  # of k-means
    smoothing: float  # the part of each row that goes to every component alike


# Their number is odd, so that each meets each of a family's two views of the data.
RECIPES = (
    Recipe(candidates=4, rounds=5, smoothing=0.0),
    Recipe(candidates=4, rounds=2, smoothing=0.0),
    Recipe(candidates=0, rounds=0, smoothing=0.3),
    Recipe(candidates=1, rounds=0, smoothing=0.0),
    Recipe(candidates=0, rounds=0, smoothing=0.0),
    Recipe(candidates=4, rounds=3, smoothing=0.5),
    Recipe(candidates=0, rounds=0, smoothing=0.9),
)


@helper
def _distances(points: Array, centre: Array, out: Array) -> None:
    for row in range(len(out)):
        out[row] = 0.0
    for i in range(len(points)):
        coordinate = centre[i]
        for row in range(len(out)):
            out[row] += (points[i, row] - coordinate) ** 2


@helper
def _pick(counts: Array, chance: Array, uniform: float) -> int:
    """A row, with odds of count × chance."""
    total = 0.0
    for row in range(len(counts)):
        total += counts[row] * chance[row]
    passed = 0.0
    for row in range(len(counts)):
        passed += counts[row] * chance[row]
        if passed > uniform * total:
            return row
    return int(uniform * len(counts))


@helper
def _centre_on(points: Array, row: int, centre: Array) -> None:
    for i in range(len(points)):
        centre[i] = points[i, row]


@helper
def _seed_centres(points: Array, counts: Array, uniforms: Array, spread_out: bool) -> Array:
    """Greedy k-means++: of a few rows far from the centres so far, take the most useful."""
    k, (d, n) = len(uniforms), points.shape
    centres, distance, nearest = np.empty((k, d)), np.empty(n), np.full(n, FAR)
    for c in range(k):
        best, least_loss = 0, math.inf
        for uniform in uniforms[c]:
            candidate, loss = _pick(counts, nearest, uniform), 0.0
            _centre_on(points, candidate, centres[c])
            _distances(points, centres[c], distance)
            for row in range(n):
                loss += counts[row] * min(nearest[row], distance[row])
            if loss < least_loss:
                best, least_loss = candidate, loss
            if c == 0:  # the first centre is any row, or it would always be the middle one
                break
        _centre_on(points, best, centres[c])
        _distances(points, centres[c], distance)
        for row in range(n):
            if spread_out or distance[row] == 0:
                nearest[row] = min(nearest[row], distance[row])
    return centres


@helper
def _label_by_nearest(points: Array, centres: Array, labels: Indices) -> None:
    nearest, distance = np.full(len(labels), math.inf), np.empty(len(labels))
    for c in range(len(centres)):
        _distances(points, centres[c], distance)
        for row in range(len(labels)):
            is_closer = distance[row] < nearest[row]
            labels[row] = c if is_closer else labels[row]
            nearest[row] = distance[row] if is_closer else nearest[row]


@helper
def _move_to_means(points: Array, counts: Array, labels: Indices, centres: Array) -> None:
    totals, sizes = np.zeros(centres.shape), np.zeros(len(centres))
    for row in range(len(labels)):
        sizes[labels[row]] += counts[row]
        for i in range(len(points)):
            totals[labels[row], i] += counts[row] * points[i, row]
    for c in range(len(centres)):
        if sizes[c] > 0:
            for i in range(len(points)):
                centres[c, i] = totals[c, i] / sizes[c]


@jit
def _k_means(
    points: Array, counts: Array, uniforms: Array, spread_out: bool, rounds: int
) -> Indices:
    centres = _seed_centres(points, counts, uniforms, spread_out)
    labels = np.zeros(len(counts), np.intp)
    for done in range(rounds + 1):
        _label_by_nearest(points, centres, labels)
        if done < rounds:
            _move_to_means(points, counts, labels, centres)
    return labels


def partition(
    points: Array, counts: Array, k: int, recipe: Recipe, rng: np.random.Generator
) -> Indices:
    """A label for each of the points (coordinates, rows)."""
    uniforms = rng.random((k, max(1, recipe.candidates)))
    points = np.ascontiguousarray(points)
    return _k_means(points, counts, uniforms, recipe.candidates > 0, recipe.rounds)


@jit
def m_step_for(
    labels: Indices, smoothing: float, problem: Problem, theta: Unconstrained
) -> Unconstrained:
    """With labels as the responsibilities. Smoothing keeps a lone row from being a collapse."""
    k, (n_blocks, rows) = len(theta.log_weight), problem.counts.shape
    gamma, statistics = np.empty((k, rows)), Statistics(np.zeros(k), np.zeros((k, problem.n_sums)))
    for b in range(n_blocks):
        for row in range(rows):
            label = labels[min(b * rows + row, len(labels) - 1)]  # padding repeats the last row
            for c in range(k):
                gamma[c, row] = smoothing / k + (1 - smoothing if c == label else 0.0)
        add_statistics(problem, theta, b, gamma, statistics)
    return m_step(problem, theta, statistics)
