"""The PyMC models, and the compiled density that the sampler uses in their place."""

import numpy as np
import pymc as pm
import pytensor
import pytest
from pytest import approx
from scipy import stats
from support import (
    EVERY_FAMILY,
    GAUSSIANS,
    ITEMS,
    MIXED,
    OF_NUMBERS,
    OTHER_STRUCTURES,
    problem,
    random_parameters,
    with_gaps,
)

from mixcheck.em import Binomial, Gaussian, Mixture, StudentT
from mixcheck.em.engine.charts import derive
from mixcheck.em.engine.loop import run_em
from mixcheck.em.inference.information import gradient
from mixcheck.models import GaussianPrior, build_model, prior_for, sample
from mixcheck.models.model import free_values
from mixcheck.models.posterior import Posterior

OTHER_PRIORS = {
    "binomial": {"concentration": 2.5, "alpha": 0.5, "beta": 3},
    "poisson": {"concentration": 2.5, "shape": 2.5, "scale": 7},
    "gaussian": {"concentration": 2.5, "mean_sd": 1.5, "extra_df": 3.5, "scale": 2, "floor": 3},
    "beta-binomial": {"alpha": 0.5, "dispersion_alpha": 1.5, "dispersion_beta": 7},
    "negative-binomial": {"scale": 7, "dispersion_shape": 1.5, "dispersion_scale": 0.3},
    "student-t": {"mean_sd": 1.5, "floor": 3, "df_shape": 3, "df_scale": 20},
    "categorical": {"concentration": 2.5, "alpha": 0.7},
    "mixed": {"concentration": 2.5, "mean_sd": 1.5, "alpha": 0.7, "poisson.scale": 7},
}


@pytest.fixture(autouse=True)
def interpret_graphs():
    """These graphs run a few times each, so compiling them would be all of the wait."""
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


def point_of(model, parameters):
    parameters = free_values(model, parameters)
    return {
        model.rvs_to_values[rv].name: model.rvs_to_transforms[rv]
        .forward(parameters[rv.name], *rv.owner.inputs)
        .eval()
        for rv in model.free_RVs
    }


@pytest.mark.parametrize("family", EVERY_FAMILY, ids=repr)
@pytest.mark.parametrize(
    ("k", "d", "held"), [(2, 2, None), (3, 3, None), (2, 1, [0.3, 0.7]), (1, 2, None)]
)
def test_pymc_and_em_have_one_likelihood_and_one_posterior(family, k, d, held):
    X, _ = problem(family, k, d, n=40)
    options = {"held_weights": held, "counts": np.arange(40) % 3}
    X, prior = X.round(), OTHER_PRIORS[family.name]  # rounding makes the floor matter
    model, mixture = (
        build_model(X, family, k, prior=prior, **options),
        Mixture.of(X, family, k, **options),
    )
    if family not in (ITEMS, MIXED):
        assert type(model.observed_RVs[0].owner.op).__name__ == "MixtureRV"
    logps = model.compile_fn([model.observedlogp, model.logp()], inputs=model.value_vars)
    posterior, rng, gaps = prior_for(family, prior).added_to(mixture), np.random.default_rng(1), []
    for _ in range(3):
        parameters = random_parameters(family, k, d, rng) | (
            {"weight": np.array(held)} if held else {}
        )
        theta, (observed, total) = (
            mixture.unconstrain(parameters),
            logps(point_of(model, parameters)),
        )
        assert observed == approx(mixture.log_likelihood(theta), rel=1e-10)
        gaps.append(total - run_em(posterior, theta, 0).objective)
    assert np.ptp(gaps) < 1e-8


@pytest.mark.parametrize("family", EVERY_FAMILY, ids=repr)
def test_pymc_and_em_have_one_posterior_with_missing_cells(family):
    X, _ = problem(family, d=3, n=60)
    X, rng, gaps = with_gaps(X, 0.2), np.random.default_rng(1), []
    model, mixture = build_model(X, family, 2), Mixture.of(X, family, 2)
    logps = model.compile_fn([model.observedlogp, model.logp()], inputs=model.value_vars)
    for _ in range(3):
        parameters = random_parameters(family, 2, 3, rng)
        theta = mixture.unconstrain(parameters)
        observed, total = logps(point_of(model, parameters))
        assert observed == approx(mixture.log_likelihood(theta), rel=1e-10)
        gaps.append(total - run_em(prior_for(family).added_to(mixture), theta, 0).objective)
    assert np.ptp(gaps) < 1e-8


@pytest.mark.parametrize("family", EVERY_FAMILY, ids=repr)
def test_the_models_gradient_vanishes_at_the_map(family):
    X, truth = problem(family, n=60)
    mixture, model = Mixture.of(X.round(), family, 2), build_model(X.round(), family, 2)
    mode = Posterior(mixture, prior_for(family), 0).modes[0].top
    slope = model.compile_dlogp()
    assert abs(slope(point_of(model, mixture.constrain(mode.theta)))).max() < 1e-4
    assert abs(slope(point_of(model, truth))).max() > 0.1


@pytest.mark.parametrize("family", [*EVERY_FAMILY, Gaussian("EVV"), StudentT("VEV")], ids=repr)
def test_the_stored_log_prior_is_pymcs_without_the_jacobian(family):
    X, prior = problem(family, d=3, n=60)[0].round(), OTHER_PRIORS[family.name]
    idata, model = (
        sample(X, family, 2, prior=prior, draws=10),
        build_model(X, family, 2, prior=prior),
    )
    log_prior = model.compile_fn(
        model.logp(model.free_RVs, jacobian=False), inputs=model.value_vars
    )
    gaps = []
    for draw in range(3):
        parameters = {name: values.values[0, draw] for name, values in idata["posterior"].items()}
        stored = idata["sample_stats"]["total_log_prior"].values[0, draw]
        gaps.append(log_prior(point_of(model, parameters)) - stored)
    assert np.ptp(gaps) < 1e-7


@pytest.mark.parametrize("family", OTHER_STRUCTURES, ids=repr)
def test_each_structure_has_pymcs_likelihood_and_posterior(family):
    """For rotations, but for the measure of the axes, which the test of the samplers holds."""
    X, rng, gaps = problem(family, 3, 3, n=40)[0].round(), np.random.default_rng(1), []
    model, mixture = build_model(X, family, 3), Mixture.of(X, family, 3)
    logps = model.compile_fn([model.observedlogp, model.logp()], inputs=model.value_vars)
    for _ in range(3):
        parameters = random_parameters(family, 3, 3, rng)
        theta = mixture.unconstrain(parameters)
        observed, total = logps(point_of(model, parameters))
        assert observed == approx(mixture.log_likelihood(theta), rel=1e-10)
        ours = run_em(prior_for(family).added_to(mixture), theta, 0).objective
        gaps.append(total - ours - derive(mixture.product.charts, theta))
    assert np.ptp(gaps) < 1e-8


def test_the_items_prior_is_scipys_dirichlets():
    X, truth = problem(ITEMS)
    model = build_model(X, ITEMS, 2, prior={"alpha": 0.7})
    items = [p[p > 0] for p in truth["probability"].reshape(-1, 4)]
    expected = sum(stats.dirichlet.logpdf(p, [0.7] * len(p)) for p in items)
    assert pm.logp(model["probability"], truth["probability"]).eval() == approx(expected)
    first = pm.draw(model["probability"], 500, random_seed=0)[:, 0, 1, 0]
    assert stats.kstest(first, stats.beta(0.7, 1.4).cdf).pvalue > 0.01


def test_the_covariance_prior_is_scipys_wisharts_with_the_scale_integrated_out():
    X, _ = problem(Gaussian(), k=3)
    model = build_model(X, Gaussian(), 3, prior={"floor": 0})
    whiten, rng, gaps = (
        np.linalg.inv(np.linalg.cholesky(np.cov(X.T, bias=True))),
        np.random.default_rng(0),
        [],
    )
    for _ in range(3):
        covariance = random_parameters(Gaussian(), 3, 2, rng)["covariance"]
        white, scale, mean_scale = whiten @ covariance @ whiten.T, np.eye(2), np.eye(2) / 6
        joint = stats.wishart(2, mean_scale).logpdf(scale) + sum(
            map(stats.invwishart(4, scale).logpdf, white)
        )
        given = stats.wishart(
            2 + 3 * 4, np.linalg.inv(6 * np.eye(2) + np.linalg.inv(white).sum(axis=0))
        )
        gaps.append(pm.logp(model["covariance"], covariance).eval() - joint + given.logpdf(scale))
    assert np.ptp(gaps) < 1e-9


@pytest.mark.parametrize("family", GAUSSIANS, ids=repr)
@pytest.mark.parametrize("likert", [False, True])
def test_prior_draws_follow_the_priors_density(family, likert):
    """Under any density, the derivative of its log has mean zero."""
    X = (
        np.random.default_rng(0).binomial(4, 0.5, (100, 6))
        if likert
        else problem(family)[0].round()
    )
    mixture, model = Mixture.of(X, family, 2), build_model(X, family, 2)
    drawn = pm.draw([model["weight"], model["mean"], model["covariance"]], 600, random_seed=0)
    nothing = GaussianPrior().added_to(mixture)._replace(counts=0 * mixture.problem.counts)

    thetas = [
        mixture.unconstrain(dict(zip(("weight", "mean", "covariance"), d, strict=True)))
        for d in zip(*drawn, strict=True)
    ]
    slopes = np.array([gradient(mixture, nothing, theta) for theta in thetas])
    assert (abs(slopes.mean(axis=0)) < 4 * stats.sem(slopes)).all()


@pytest.mark.parametrize("family", [*OF_NUMBERS[:3], ITEMS, MIXED], ids=repr)
def test_predictives_work_with_our_draws(family):
    X, _ = problem(family, n=100)
    idata = sample(X, family, 2, draws=25)
    with build_model(X, family, 2):
        prior = pm.sample_prior_predictive(5, random_seed=0)["prior_predictive"]["observed"]
        again = pm.sample_posterior_predictive(idata, random_seed=0, progressbar=False)
        pm.compute_log_likelihood(idata, progressbar=False)
    observed = idata["observed_data"]["observed"]
    assert prior.shape[2:] == observed.shape
    simulated = again["posterior_predictive"]["observed"].mean(("chain", "draw", "obs"))
    assert (abs(simulated - observed.mean("obs")) < 0.2 * observed.std("obs")).all()
    totals = idata["log_likelihood"]["observed"].sum("obs")
    assert totals.values == approx(idata["sample_stats"]["total_log_likelihood"].values)


def test_an_extended_model_samples_to_our_posterior():
    X, _ = problem(Binomial())
    with build_model(X, Binomial(), 2) as model, pytensor.config.change_flags(mode="NUMBA"):
        pm.Deterministic("gap", abs(model["p"][1] - model["p"][0]))
        gap = pm.sample(1000, tune=500, chains=2, random_seed=0, progressbar=False)["posterior"][
            "gap"
        ]
    ours = abs(np.diff(sample(X, Binomial(), 2)["posterior"]["p"]))
    assert float(gap.mean()) == approx(ours.mean(), abs=4 * ours.std() / np.sqrt(500))
    assert float(gap.std()) == approx(ours.std(), rel=0.1)
