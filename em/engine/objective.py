"""The objective's other half, the log prior; and the gradient of both."""

import math

import numpy as np

from mixcheck.em.engine.kernels import call_log_prior, call_score
from mixcheck.em.engine.native.compiled import borrowing, jit
from mixcheck.em.engine.native.packing import unpack
from mixcheck.em.engine.state import (
    CompiledPrior,
    CompiledTerm,
    Problem,
    Statistics,
    Unconstrained,
)
from mixcheck.em.engine.steps import expected_by


@jit
def zeros_like(theta: Unconstrained) -> Unconstrained:
    """A gradient to add to."""
    return Unconstrained(np.zeros(len(theta.log_weight)), np.zeros(theta.components.shape))


@borrowing
def log_prior(problem: Problem, theta: Unconstrained, gradient: Unconstrained) -> float:
    """The log prior of θ, up to a constant; 0 if there is none. Adds its gradient."""
    k, value = len(theta.log_weight), 0.0
    for c in range(k):  # a Dirichlet, with the Jacobian of the log weights
        value += problem.concentration * theta.log_weight[c]
        gradient.log_weight[c] += problem.concentration * (1 - k * math.exp(theta.log_weight[c]))
    for t in range(len(problem.priors)):
        own = unpack(CompiledTerm, problem.terms[t]).parameters
        prior = unpack(CompiledPrior, problem.priors[t])
        components, by_component = theta.components[:, own], gradient.components[:, own]
        value += call_log_prior(prior.log_density, components, prior.settings, by_component)
    return value


@jit
def score(problem: Problem, theta: Unconstrained, statistics: Statistics) -> Unconstrained:
    """The log-likelihood's gradient, which by Fisher's identity the E-step has already found."""
    gradient, rows = zeros_like(theta), 0.0
    for size in statistics.size:
        rows += size
    for c in range(len(theta.log_weight)):
        gradient.log_weight[c] = statistics.size[c] - rows * math.exp(theta.log_weight[c])
    for t in range(len(problem.terms)):
        term = unpack(CompiledTerm, problem.terms[t])
        expected = expected_by(term, theta, statistics)
        call_score(term.score, expected, gradient.components[:, term.parameters])
    return gradient
