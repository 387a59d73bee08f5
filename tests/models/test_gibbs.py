"""The Gibbs sampler, held to exact answers and to NUTS; and the choice between the two."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from pytest import approx
from support import (
    ITEMS,
    MIXED,
    OF_NUMBERS,
    OTHER_STRUCTURES,
    THREE_KINDS,
    assert_mean,
    codes,
    enumerate_coins,
    problem,
    scipy_log_likelihood,
)

from mixcheck.compare import compare, load
from mixcheck.compare.baseline import Baseline
from mixcheck.compare.draws.relabelled import relabelled
from mixcheck.compare.draws.retries import sample_until_healthy
from mixcheck.data import observe
from mixcheck.em import BetaBinomial, Binomial, Gaussian, Mixed, Mixture, NegativeBinomial, StudentT
from mixcheck.em.engine.charts import derive, locate
from mixcheck.em.engine.native.threads import one_core
from mixcheck.models import prior_for, sample
from mixcheck.models.posterior import SMALL_BUDGET, USUAL_BUDGET, Budget, Posterior
from mixcheck.models.samplers.fast.sampler import draw_fast, sampled_modes
from mixcheck.models.samplers.fast.warp import overlay
from mixcheck.models.samplers.gibbs import sampler
from mixcheck.models.samplers.gibbs.sampler import draw_gibbs, is_conjugate


def posterior_of(X, family, k, held=None, prior=None, **reading):
    return Posterior(Mixture.of(X, family, k, held, **reading), prior_for(family, prior), 0)


def swept(posterior, sweeps=10, draws=2000):
    return draw_gibbs(posterior, "", sweeps=sweeps, draws=draws, tune=100, chains=4)


def assert_same_posterior(posterior):
    by_nuts = draw_fast(posterior, draws=2000, tune=400, target_accept=0.95)
    a, b = (relabelled(posterior, draws) for draws in (by_nuts, swept(posterior)))
    errors = [each.summary["sd"] / np.sqrt(each.summary["ess_bulk"]) for each in (a, b)]
    assert b.health.min_ess > 1000
    assert (abs(a.summary["mean"] - b.summary["mean"]) < 4 * np.hypot(*errors)).all()
    assert b.draws.masses == approx(a.draws.masses, abs=0.03)
    for name in ("total_log_likelihood", "total_log_prior"):
        assert b.draws.statistics[name].mean() == approx(a.draws.statistics[name].mean(), abs=0.3)


@pytest.mark.parametrize(
    ("X", "k", "held"),
    [
        (observe("two-coins").values, 2, [0.5, 0.5]),
        (THREE_KINDS, 2, None),  # only a jump crosses between its two modes
        (THREE_KINDS, 2, [0.4, 0.6]),
        (THREE_KINDS, 3, [0.3, 0.3, 0.4]),
        (THREE_KINDS[:7], 4, None),
        (THREE_KINDS[[0, 0, 0, 3, 3, 6]], 3, None),  # equal rows are merged, but not their labels
    ],
)
def test_sweeps_and_jumps_match_exact_enumeration(X, k, held):
    chance, alpha, beta = enumerate_coins(X, k, held)
    exact, posterior = alpha / (alpha + beta), posterior_of(X, Binomial(), k, held)
    p = posterior.mixture.constrain(swept(posterior).theta)["p"]
    assert_mean(p.sum(axis=-1), chance @ exact.sum(axis=1))
    assert_mean(p.prod(axis=-1), chance @ exact.prod(axis=1))


@pytest.mark.parametrize("family", [*OF_NUMBERS, *OTHER_STRUCTURES, ITEMS, MIXED], ids=repr)
def test_gibbs_and_nuts_draw_from_one_posterior(family):
    """Few rows let the prior matter."""
    assert_same_posterior(posterior_of(problem(family, d=3, n=30)[0].round(1), family, 2))


def test_missing_answers_and_a_small_alpha_are_drawn_rightly():
    X = problem(ITEMS, n=60)[0]
    X[np.random.default_rng(0).random(X.shape) < 0.2] = np.nan
    assert_same_posterior(posterior_of(X, ITEMS, 2, prior={"alpha": 0.6}))


@pytest.mark.parametrize(
    ("family", "missing"),
    [
        *[(Gaussian(code), 0.2) for code in ("VVV", "EEE", "VVI", "VII", "VVE")],
        *[(StudentT(code), 0) for code in ("VVV", "EEE", "VEE")],
        *[(StudentT(code), 0.2) for code in ("VVV", "VVI", "VEV")],
    ],
    ids=repr,
)
def test_missing_cells_and_precisions_are_drawn_rightly(family, missing):
    X = problem(family, d=3, n=40)[0].round(1)
    X[np.random.default_rng(0).random(X.shape) < missing] = np.nan
    repeats = 1 + np.arange(len(X)) % 2  # each of which gets draws of its own
    assert_same_posterior(posterior_of(X, family, 2, counts=repeats))


def test_each_part_of_a_mixed_model_draws_what_its_own_rows_hide():
    X = problem(StudentT(), d=4, n=60)[0].round(1)
    X[:10, :2] = X[10:20, 3] = np.nan  # so that some rows have nothing of the first part
    family = Mixed({Gaussian(): [0, 1], StudentT("diag"): [2, 3]})
    assert_same_posterior(posterior_of(X, family, 2))


def three_groups(gap, rows):
    """For two components, so that the middle group can join either side."""
    centres = np.repeat([[-gap, 0, 0], [0, 0, 0], [gap, 0, 0]], rows, axis=0)
    return (centres + np.random.default_rng(0).normal(size=centres.shape) * [1, 2, 4]).round(2)


@pytest.mark.parametrize("code", ["VVV", "VEI", "VEE", "EVV", "EVE", "VVE", "VEV"])
def test_jumps_leave_the_posterior_as_it_is(code, monkeypatch):
    """The groups are so small that sweeps alone cross between the modes, if there are enough."""
    half = three_groups(12, 3)
    nearly_mirrored = np.vstack([half, half * [-1.25, 1, 1]])  # so every structure has modes
    posterior = posterior_of(nearly_mirrored, Gaussian(code), 2)
    assert len(sampled_modes(posterior)) > 1
    with_jumps = swept(posterior, sweeps=5)
    monkeypatch.setattr(sampler, "overlay", lambda *a: overlay(*a)._replace(is_allocated=False))
    sides = [
        (posterior.mixture.constrain(draws.theta)["mean"][..., 0].sum(axis=-1) > 0).astype(float)
        for draws in (with_jumps, swept(posterior, sweeps=80))
    ]
    error = np.hypot(*map(array_stats.mcse, sides))
    assert sides[0].mean() == approx(sides[1].mean(), abs=4 * error) and error < 0.03


@pytest.mark.parametrize("code", ["VVV", "VEE", "VVE", "VEV"])
def test_jumps_cross_where_no_sweep_could(code):
    """The rows are their own mirror image, so the two modes have equal mass."""
    half = three_groups(20, 10)
    X = np.vstack([half, half * [-1, 1, 1]])
    posterior = posterior_of(X, Gaussian(code), 2)
    side = posterior.mixture.constrain(swept(posterior).theta)["mean"][..., 0].sum(axis=-1) > 0
    assert side.mean(axis=1) == approx(0.5, abs=0.05)


def test_jumps_weigh_the_modes_of_a_student_t_with_missing_cells():
    half = three_groups(20, 10)
    half[::4, 1] = np.nan
    posterior = posterior_of(np.vstack([half, half * [-1, 1, 1]]), StudentT("VVE"), 2)
    side = posterior.mixture.constrain(swept(posterior).theta)["mean"][..., 0].sum(axis=-1) > 0
    assert side.mean(axis=1) == approx(0.5, abs=0.05)


@pytest.mark.parametrize("family", [Gaussian("EVE"), StudentT("EVE")], ids=repr)
@pytest.mark.parametrize("has_gap", [False, True])
def test_modes_of_rotations_are_weighed_by_gibbs(family, has_gap):
    X = three_groups(20, 6)
    if has_gap:
        X[0, 1] = np.nan
    assert "energy" not in sample(X, family, 2)["sample_stats"]


@pytest.mark.parametrize("family", OTHER_STRUCTURES[2:], ids=repr)
def test_any_covariance_has_a_place_in_a_charts_centre(family):
    posterior = posterior_of(problem(family, d=4, n=30)[0], family, 2)
    charts, centre = posterior.mixture.product.charts, posterior.modes[0].top.theta
    for theta in swept(posterior, draws=10).theta.each():
        before = posterior.mixture.constrain(theta)["covariance"]
        locate(charts, theta.components, centre.components)
        derive(charts, theta)
        assert posterior.mixture.constrain(theta)["covariance"] == approx(before)


def test_a_draws_log_likelihood_is_scipys():
    X = observe("galaxies").values
    posterior = posterior_of(X, Gaussian(), 3)
    draws = swept(posterior, draws=10)
    expected = [scipy_log_likelihood(X, posterior.mixture.constrain(t)) for t in draws.theta.each()]
    assert draws.statistics["total_log_likelihood"].ravel() == approx(expected)


def test_one_seed_gives_one_chain_on_any_number_of_threads():
    posterior = posterior_of("galaxies", Gaussian(), 3)
    with one_core():
        alone = swept(posterior, draws=20)
    assert (swept(posterior, draws=20).theta.components == alone.theta.components).all()


def test_only_a_conjugate_prior_is_swept():
    for family in (BetaBinomial(), NegativeBinomial()):
        assert not is_conjugate(posterior_of(problem(family)[0], family, 2))
    X = problem(Gaussian(), d=5)[0]
    assert not is_conjugate(posterior_of(X, Gaussian("VVE"), 2, prior={"extra_df": 0.5}))


@pytest.mark.parametrize(("name", "k"), [("faithful", 3), ("iris", 4)])
def test_a_spare_component_gets_a_healthy_sampler(name, k, tmp_path):
    checked = compare(name, Gaussian(), k)
    assert checked.posterior["healthy"] and checked.posterior["sweeps"] >= 20
    assert checked.verdict == "inconclusive" and "fewer-components" in codes(checked)
    assert load(checked.save(tmp_path)).posterior == checked.posterior


def test_target_accept_keeps_to_nuts():
    checked = compare("galaxies", Gaussian(), 3, target_accept=0.9)
    assert "energy" in checked.idata["sample_stats"] and "sweeps" not in checked.posterior


def test_the_budget_bounds_the_first_round_unless_draws_are_asked_for():
    posterior = posterior_of("watermelon", Gaussian(), 3).within(
        Budget(work=1e6, depth=2, draws=300)
    )
    bounded = sample_until_healthy(posterior)
    assert bounded.rounds == 1 and bounded.draws.statistics["n_steps"].max() < 2**2
    assert bounded.draws.settings["draws"] == 300
    assert sample_until_healthy(posterior, draws=100).draws.statistics["n_steps"].max() > 2**2


def test_each_advice_on_an_unhealthy_sampler_cures_it():
    def advice(**options):
        return dict(compare("faithful", Gaussian(), 3, **options).findings).get("sampler-unhealthy")

    assert "Leave out draws" in advice(draws=100)
    assert "Raise effort" in advice(effort=0.01)
    assert advice() is None


def test_only_components_that_may_be_chance_get_the_small_budget():
    one_cluster = np.random.default_rng(0).normal(size=(500, 2))
    assert Baseline.of(posterior_of(one_cluster, Gaussian(), 2)).posterior.budget == SMALL_BUDGET
    assert Baseline.of(posterior_of("iris", Gaussian(), 3)).posterior.budget == USUAL_BUDGET
