"""Where EM starts: rough partitions of the rows, each turned into a table by one M-step."""

import math
from typing import NamedTuple

import numpy as np

from mixcheck.data import Array
from mixcheck.em.compiled import helper, jit
from mixcheck.em.family import Indices
from mixcheck.em.steps import Problem, call_accumulate, m_step


class Recipe(NamedTuple):
    candidates: int  # rows tried for each centre by k-means++; 0 picks any row
    rounds: int  # of k-means
    blur: float  # the share of each row that goes to every component alike


# Their number is odd, so that each meets each of a family's two views of the data.
RECIPES = (
    Recipe(4, 5, 0.0),
    Recipe(4, 2, 0.0),
    Recipe(0, 0, 0.3),
    Recipe(1, 0, 0.0),
    Recipe(0, 0, 0.0),
    Recipe(4, 3, 0.5),
    Recipe(0, 0, 0.9),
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
    left = 0.0
    for row in range(len(counts)):
        left += uniform * counts[row] * chance[row]
    for row in range(len(counts)):
        left -= counts[row] * chance[row]
        if left < 0:
            return row
    return int(uniform * len(counts))


@helper
def _seed_centres(points: Array, counts: Array, uniforms: Array, spread_out: bool) -> Array:
    """Greedy k-means++: of a few rows far from the centres so far, take the most useful."""
    k, (d, n) = len(uniforms), points.shape
    centres, trial, distance = np.empty((k, d)), np.empty(d), np.empty(n)
    nearest = np.full(n, 1e100)
    for c in range(k):
        least = math.inf
        for uniform in uniforms[c, : 1 if c == 0 else uniforms.shape[1]]:
            chosen, loss = _pick(counts, nearest, uniform), 0.0
            for i in range(d):
                trial[i] = points[i, chosen]
            _distances(points, trial, distance)
            for row in range(n):
                loss += counts[row] * min(nearest[row], distance[row])
            for i in range(d if loss < least else 0):
                centres[c, i] = trial[i]
            least = min(least, loss)
        _distances(points, centres[c], distance)
        for row in range(n):
            if spread_out or distance[row] == 0:
                nearest[row] = min(nearest[row], distance[row])
    return centres


@jit
def _k_means(
    points: Array, counts: Array, uniforms: Array, spread_out: bool, rounds: int
) -> Indices:
    centres = _seed_centres(points, counts, uniforms, spread_out)
    k, (d, n) = len(centres), points.shape
    labels, nearest, distance = np.zeros(n, np.intp), np.empty(n), np.empty(n)
    for done in range(rounds + 1):
        for c in range(k):
            _distances(points, centres[c], distance)
            for row in range(n):
                closer = (c == 0) | (distance[row] < nearest[row])
                labels[row] = c if closer else labels[row]
                nearest[row] = distance[row] if closer else nearest[row]
        totals = np.zeros((k, d + 1))
        for row in range(n if done < rounds else 0):
            totals[labels[row], d] += counts[row]
            for i in range(d):
                totals[labels[row], i] += counts[row] * points[i, row]
        for c in range(k):
            for i in range(d if totals[c, d] else 0):
                centres[c, i] = totals[c, i] / totals[c, d]
    return labels


def partition(
    points: Array, counts: Array, k: int, recipe: Recipe, rng: np.random.Generator
) -> Indices:
    uniforms = rng.random((k, max(1, recipe.candidates)))
    points = np.ascontiguousarray(points)
    return _k_means(points, counts, uniforms, recipe.candidates > 0, recipe.rounds)


@jit
def table_from(problem: Problem, blank: Array, labels: Indices, blur: float) -> Array:
    """The M-step for these labels. Some blur keeps a component of one row from collapsing."""
    k, rows = len(blank), problem.counts.shape[1]
    statistics, share = np.zeros((k, blank.shape[1] + 1)), np.zeros(rows)
    for b in range(len(problem.blocks)):
        for c in range(k):
            for row in range(rows):
                label = labels[min(b * rows + row, len(labels) - 1)]
                share[row] = problem.counts[b, row] * (blur / k + (1 - blur) * (label == c))
                statistics[c, -1] += share[row]
            arguments = (blank[c], problem.settings, problem.blocks[b], share, statistics[c])
            call_accumulate(problem.accumulate, arguments)
    return m_step(problem, blank, statistics)
