"""Families defined outside mixcheck: the manual's Weibull, and others that differ from it."""

import math
import pickle
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pymc as pm
import pytensor
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from support import codes

from mixcheck.compare import KernelError, compare, load, predict, select
from mixcheck.data import InputError, observe
from mixcheck.em import (
    Family,
    Gaussian,
    Mixed,
    Mixture,
    Newton,
    Poisson,
    Positive,
    Real,
    fit,
    simulate,
)
from mixcheck.em.engine.loop import objective_at
from mixcheck.em.families import poisson
from mixcheck.models import Gamma, LogNormal, Normal, Prior, build_model, prior_for, sample
from mixcheck.models.model import free_values

PAGE = (Path(__file__).parents[2] / "docs" / "families.md").read_text(encoding="utf-8")
MANUAL = {"__name__": __name__}
for block in re.findall(r"^```python\n(.*?)^```", PAGE, re.S | re.M):
    exec(re.sub(r"^(print|hours).*", "", block, flags=re.M), MANUAL)
Weibull, LIFETIMES = MANUAL["Weibull"], MANUAL["truth"]
HOURS = simulate(Weibull(), LIFETIMES, 400).values
WAITING = observe("faithful", columns=["waiting"]).values


def logistic_log_density(component, block, out):
    centre, log_width = component
    for row in range(len(out)):
        z = abs(block.columns[0, row] - centre) * math.exp(-log_width)
        out[row] = -z - 2 * math.log1p(math.exp(-z)) - log_width


def logistic_derivatives(component, block, gamma, gradient, hessian):
    centre, width = component[0], math.exp(component[1])
    for row in range(len(gamma)):
        z = (block.columns[0, row] - centre) / width
        t = math.tanh(z / 2)
        bend = (1 - t * t) / 2
        gradient[0] += gamma[row] * t / width
        gradient[1] += gamma[row] * (z * t - 1)
        hessian[0, 0] -= gamma[row] * bend / width**2
        hessian[1, 0] -= gamma[row] * (t + z * bend) / width
        hessian[1, 1] -= gamma[row] * z * (t + z * bend)


@dataclass(frozen=True)
class Logistic(Family):
    """A location in the data's units, and an option that shares the width."""

    tied: bool = False

    name = "logistic"
    continuous = True

    @property
    def parameters(self):
        return {"centre": Real(), "width": Positive(shared=self.tied)}

    def distribution(self, centre, width):
        return stats.logistic(centre, width)

    def kernels(self, d):
        return Newton(logistic_log_density, logistic_derivatives)


@dataclass(frozen=True, kw_only=True)
class LogisticPrior(Prior):
    family = "logistic"

    def distributions(self, mixture):
        x = mixture.data.values
        return {"centre": Normal(x.mean(), 2 * x.std()), "width": Gamma(2, x.std() / 2)}

    def likelihood(self, centre, width):
        return pm.Logistic.dist(centre, width)


def poisson_derivatives(component, block, gamma, gradient, hessian):
    rate = math.exp(component[0])
    for row in range(len(gamma)):
        gradient[0] += gamma[row] * (block.columns[0, row] - rate)
        hessian[0, 0] -= gamma[row] * rate


def too_flat_derivatives(component, block, gamma, gradient, hessian):
    """A tenth of the true curvature, so that every full step overshoots."""
    rate = math.exp(component[0])
    for row in range(len(gamma)):
        gradient[0] += gamma[row] * (block.columns[0, row] - rate)
        hessian[0, 0] -= gamma[row] * rate / 10


def by_the_rate_itself(component, block, gamma, gradient, hessian):
    rate = math.exp(component[0])
    for row in range(len(gamma)):
        gradient[0] += gamma[row] * (block.columns[0, row] / rate - 1)
        hessian[0, 0] -= gamma[row]


def without_the_constant(component, block, out):
    for row in range(len(out)):
        out[row] = block.columns[0, row] * component[0] - math.exp(component[0])


def poisson_by(derivatives, log_density=poisson.log_density):
    class ByNewton(Poisson):
        def kernels(self, d):
            return Newton(log_density, derivatives)

    return ByNewton()


def scipy_log_likelihood(family, X, parameters):
    each = family.distribution(**{name: parameters[name] for name in family.dims}).logpdf(X)
    return logsumexp(each, b=parameters["weight"], axis=1).sum()


MODELS = [(Weibull(), HOURS), (Logistic(), WAITING), (Logistic(tied=True), WAITING)]
each_model = pytest.mark.parametrize(("family", "X"), MODELS, ids=["weibull", "logistic", "tied"])


@each_model
def test_no_optimiser_improves_on_the_fit_and_the_errors_are_its_curvatures(family, X):
    result = fit(X, family, 2)
    mixture = result.mixture
    assert (result.converged, result.findings) == (True, [])
    assert result.n_parameters == (4 if getattr(family, "tied", False) else 5)

    def loss(step):
        moved = mixture.constrain(mixture.moved(result.theta, step))
        return -scipy_log_likelihood(family, X, moved)

    best = minimize(loss, np.full(result.n_parameters, 0.2))
    assert result.log_likelihood == approx(-best.fun, abs=1e-6)
    steps = 1e-3 * np.eye(result.n_parameters)
    hessian = [
        [loss(a + b) - loss(a - b) - loss(b - a) + loss(-a - b) for a in steps] for b in steps
    ]
    log_odds_error = np.sqrt(np.linalg.inv(np.array(hessian) / 4e-6)[-1, -1])
    expected = log_odds_error * result.parameters["weight"].prod()
    assert result.standard_errors["weight"] == approx([expected] * 2, rel=1e-3)


@each_model
def test_rows_with_missing_cells_are_passed_over(family, X):
    rows = np.reshape(X, (len(X), -1))
    longer = fit(np.vstack([rows, rows[:9] * np.nan]), family, 2)
    assert longer.log_likelihood == approx(fit(X, family, 2).log_likelihood)
    assert longer.responsibilities[-1] == approx(longer.parameters["weight"])


def test_one_component_is_scipys_fit():
    shape, _, scale = stats.weibull_min.fit(HOURS.ravel(), floc=0)
    parameters = fit(HOURS, Weibull(), 1).parameters
    assert [*parameters["scale"], *parameters["shape"]] == approx([scale, shape], rel=1e-4)


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 999), log_unit=st.floats(-15, 15), k=st.integers(1, 3))
def test_the_likelihood_never_falls_and_the_search_is_no_worse_than_the_truth(seed, log_unit, k):
    rng = np.random.default_rng(seed)
    truth = {"scale": np.exp(log_unit + 2.5 * np.arange(k)), "shape": rng.uniform(0.8, 8, k)}
    X = simulate(Weibull(), truth, 300, seed=rng).values
    start = {"scale": truth["scale"] * rng.lognormal(0, 1, k), "shape": rng.uniform(0.5, 3, k)}
    for accelerate in (True, False):
        history = fit(X, Weibull(), k, start=start, accelerate=accelerate, max_iter=50).history
        assert np.diff(history).min() > -1e-8
    oracle = fit(X, Weibull(), k, start=truth)
    assert fit(X, Weibull(), k).log_likelihood > oracle.log_likelihood - 1e-5


@pytest.mark.parametrize(("scale", "offset"), [(1e-4, 0), (1e4, 0), (1, 1e4), (1, -1e3)])
def test_a_location_in_any_units_is_found(scale, offset):
    usual, moved = (fit(X, Logistic(), 2) for X in (WAITING, WAITING * scale + offset))
    assert (moved.parameters["centre"] - offset) / scale == approx(usual.parameters["centre"], 1e-5)


@pytest.mark.parametrize("derivatives", [poisson_derivatives, too_flat_derivatives])
def test_newton_steps_reach_the_closed_forms_optimum_and_its_boundary(derivatives):
    family = poisson_by(derivatives)
    assert fit("deaths", family, 2).log_likelihood == approx(-1989.94586, abs=1e-5)
    plain = fit("deaths", family, 2, start={"rate": [1, 3]}, accelerate=False, max_iter=40)
    assert np.diff(plain.history).min() > 0
    X = np.r_[np.zeros(60), np.random.default_rng(0).poisson(30, 100)]
    zeros = fit(X, family, 2)
    assert zeros.parameters["rate"][0] == 0 and codes(zeros) == {"boundary-estimate"}


def test_a_wrong_kernel_is_refused_before_any_fit():
    with pytest.raises(KernelError, match=r"derivative for rate.*unconstrained"):
        fit("deaths", poisson_by(by_the_rate_itself), 2)
    with pytest.raises(KernelError, match=r"differs from SciPy's.*constants and all"):
        fit("deaths", poisson_by(poisson_derivatives, without_the_constant), 2)


def test_rows_outside_the_support_and_parameters_outside_their_range_are_refused():
    with pytest.raises(InputError, match=r"rows 1, 2: weibull data lie strictly between 0 and inf"):
        fit([3.0, 0, -1, 4], Weibull(), 1)
    with pytest.raises(InputError, match="shape can't be 0"):
        simulate(Weibull(), {"scale": [1], "shape": [0]}, 5)
    with pytest.raises(InputError, match="share one width"):
        simulate(Logistic(tied=True), {"centre": [0, 1], "width": [1, 2]}, 5)


def test_a_component_that_collapses_onto_ties_is_never_the_answer():
    X = np.r_[HOURS.ravel(), [100.0] * 40]
    result = fit(X, Weibull(), 3)
    assert "degenerate-component" in codes(result)
    assert result.degenerate or result.parameters["shape"].max() < 1e3


@each_model
def test_pymc_and_em_have_one_posterior(family, X):
    mixture, model = Mixture.of(X, family, 2), build_model(X, family, 2)
    posterior, best, gaps = prior_for(family).added_to(mixture), fit(X, family, 2).theta, []
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        log_density = model.compile_logp()
        for step in np.random.default_rng(0).normal(0, 0.3, (3, mixture.n_parameters)):
            theta = mixture.moved(best, step)
            values, point = free_values(model, mixture.constrain(theta)), {}
            for variable in model.free_RVs:
                value, transform = values[variable.name], model.rvs_to_transforms[variable]
                if transform:
                    value = transform.forward(value, *variable.owner.inputs).eval()
                point[model.rvs_to_values[variable].name] = value
            gaps.append(log_density(point) - objective_at(posterior, theta))
    assert np.ptp(gaps) < 1e-8


def test_draws_match_a_grid():
    X = HOURS[:12]
    log_scale, log_shape = np.ix_(np.linspace(2, 8, 300), np.linspace(-2, 2.5, 300))
    each = stats.weibull_min.logpdf(X[..., None], np.exp(log_shape), scale=np.exp(log_scale))
    prior = stats.norm.logpdf(log_scale, np.log(X).mean(), 2) + stats.norm.logpdf(log_shape, 0.5)
    chance = softmax(each.sum(axis=0) + prior)
    drawn = sample(X, Weibull(), 1, draws=4000)["posterior"]
    for name, grid in {"scale": log_scale, "shape": log_shape}.items():
        logs = np.log(drawn[name].values)
        assert logs.mean() == approx((chance * grid).sum(), abs=4 * logs.std() / np.sqrt(4000))


@each_model
def test_it_is_compared_selected_saved_and_reported(family, X, tmp_path):
    check = compare(X, family, 2)
    assert check.verdict == "agree"
    assert check.table["em_se"].to_numpy() == approx(check.table["sd"].to_numpy(), rel=0.15)
    again = load(check.save(tmp_path))
    assert again.em.family == family and again.prior == check.prior
    assert (predict(again, X)["component"] == check.em.labels).all()
    assert family.name.capitalize() in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert select(X, family, 3).best_k == 2


def test_a_family_with_no_prior_is_fitted_and_told_what_compare_needs(tmp_path):
    class Priorless(Logistic):
        name = "priorless"

    assert load(select(WAITING, Priorless(), 2).save(tmp_path)).best_k == 2
    with pytest.raises(InputError, match=r"no prior\. Define a subclass"):
        compare(WAITING, Priorless(), 2)


def test_a_prior_that_doesnt_suit_its_family_is_refused():
    class Unsuited(LogisticPrior):
        def distributions(self, mixture):
            return {"centre": LogNormal(0, 1), "width": Gamma(1, 1)}

    with pytest.raises(InputError, match="for centre that suits a Real"):
        sample(WAITING, Logistic(), 1, prior=Unsuited())


def test_addresses_cant_be_pickled():
    with pytest.raises(TypeError, match="addresses"):
        pickle.dumps(fit(WAITING, Logistic(), 2).mixture.problem)


def test_a_product_of_terms_takes_the_textbooks_step():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=300)
    X = np.c_[rng.normal(2 * labels[:, None], 1, (300, 2)), rng.poisson(3 + 4 * labels)]
    result = fit(X, Mixed({Gaussian(): [0, 1], Poisson(): 2}), 2)
    parameters = result.parameters
    pairs = zip(parameters["mean"], parameters["covariance"], strict=True)
    joint = np.column_stack([stats.multivariate_normal(m, c).logpdf(X[:, :2]) for m, c in pairs])
    joint += stats.poisson.logpmf(X[:, 2:], parameters["rate"]) + np.log(parameters["weight"])
    assert result.log_likelihood == approx(logsumexp(joint, axis=1).sum())
    gamma = softmax(joint, axis=1)
    means = gamma.T @ X / gamma.sum(axis=0)[:, None]
    assert np.c_[parameters["mean"], parameters["rate"]] == approx(means, abs=1e-5)
    assert result.n_parameters == 13 and result.mixture.names[-1] == "rate[1]"
