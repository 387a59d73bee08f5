"""The sampler, held to exact answers."""

from itertools import permutations

import numba
import numpy as np
import pytest
from pytest import approx
from scipy import stats
from support import CASES, THREE_KINDS, assert_mean, enumerate_coins, problem

from mixcheck.compare import compare
from mixcheck.compare.draws.relabel import relabel
from mixcheck.data import InputError, bag_of_coins, observe
from mixcheck.em import Binomial, Gaussian, Mixture
from mixcheck.em.engine.native.threads import one_core
from mixcheck.em.search.coreset import Coreset
from mixcheck.models import prior_for, sample
from mixcheck.models.posterior import Posterior
from mixcheck.models.samplers.fast.allocation import log_allocation
from mixcheck.models.samplers.fast.sampler import draw_fast, sampled_modes
from mixcheck.models.samplers.fast.target import log_density
from mixcheck.models.samplers.fast.warp import warp

TWO_COINS = observe("two-coins").values
OVERLAPPING = np.array(
    [[h, 40] for h in (14, 16, 18, 19, 20, 21, 22, 23, 25, 27, 28, 17, 20)], float
)


def target_of(X, family, k):
    mixture = Mixture.of(X, family, k)
    posterior = Posterior(mixture, prior_for(family), 0)
    return warp(mixture, posterior.problem, sampled_modes(posterior))


def test_enumeration_gives_the_published_two_coin_moments():
    chance, alpha, beta = enumerate_coins(TWO_COINS, 2, [0.5, 0.5])
    p = alpha / (alpha + beta)
    assert (chance @ p.sum(axis=1), chance @ p.prod(axis=1)) == approx((1.27469, 0.39029), abs=1e-5)


@pytest.mark.parametrize(
    ("X", "k", "held"),
    [
        (TWO_COINS, 2, [0.5, 0.5]),
        (TWO_COINS, 2, None),
        (TWO_COINS, 2, [0.2, 0.8]),
        (THREE_KINDS, 2, None),
        (THREE_KINDS, 2, [0.4, 0.6]),
        (THREE_KINDS, 3, [0.3, 0.3, 0.4]),
        (THREE_KINDS[:7], 4, None),
        (THREE_KINDS[:6], 3, None),
        (OVERLAPPING, 2, None),
    ],
)
def test_draws_match_exact_enumeration(X, k, held):
    chance, alpha, beta = enumerate_coins(X, k, held)
    exact = alpha / (alpha + beta)
    p = sample(X, Binomial(), k, held_weights=held, draws=4000, target_accept=0.95)["posterior"][
        "p"
    ]
    assert_mean(p.sum("cluster"), chance @ exact.sum(axis=1))
    assert_mean(p.prod("cluster"), chance @ exact.prod(axis=1))
    if held and held[-1] not in held[:-1]:  # a weight of its own tells the last coin apart
        assert_mean(p[..., -1], chance @ exact[:, -1])


def test_modes_count_by_their_exact_mass():
    chance, alpha, beta = enumerate_coins(THREE_KINDS, 2)
    exact = chance @ ((alpha / (alpha + beta)).sum(axis=1) > 1)
    modes = sample(THREE_KINDS, Binomial(), 2)["modes"]
    assert 0.05 < exact < 0.45
    assert modes["mass"].values[modes["p"].sum("cluster") > 1] == approx([exact], abs=0.005)


def test_straightened_ridges_leave_the_posterior_as_it_is():
    """Saxony's two coins overlap enough to be reparametrised; a grid gives the exact answer."""
    assert target_of("saxony", Binomial(), 2).pairs.any()
    data = observe("saxony")
    w, a, b = np.ix_(
        np.linspace(0.0025, 0.9975, 200), np.linspace(0.2, 0.52, 160), np.linspace(0.52, 0.9, 190)
    )
    log_posterior = sum(
        count * np.log(w * a**h * (1 - a) ** (12 - h) + (1 - w) * b**h * (1 - b) ** (12 - h))
        for h, count in zip(data.values[:, 0], data.counts, strict=True)
    )
    chance = np.exp(log_posterior - log_posterior.max())
    drawn = sample("saxony", Binomial(), 2, draws=4000)["posterior"]
    assert_mean(
        drawn["weight"].max("cluster"), (chance * np.maximum(w, 1 - w)).sum() / chance.sum()
    )
    assert_mean(drawn["p"].max("cluster"), (chance * b).sum() / chance.sum())


evaluate = numba.njit(lambda target, z, gradient, chance: log_density(target, z, gradient, chance))


@pytest.mark.parametrize(
    "model",
    [
        (bag_of_coins(0).observations, Binomial(), 3),
        ("galaxies", Gaussian(), 3),
        (CASES / "slow-overlap.csv", Gaussian("tied"), 2),
        ("faithful", Gaussian("diag"), 4),
        ("iris", Gaussian("spherical"), 3),
        ("iris", Gaussian(), 3),
    ],
)
def test_the_samplers_gradient_is_its_densitys(model):
    target = target_of(*model)
    modes, size, _ = target.roots.shape
    z, gradient, unused = np.random.default_rng(0).normal(size=size), np.empty(size), np.empty(size)
    evaluate(target, z, gradient, np.empty(modes))
    heights = [
        [evaluate(target, z + s * step, unused, np.empty(modes)) for s in (-1, 1)]
        for step in 1e-5 * np.eye(size)
    ]
    assert gradient == approx(np.diff(heights).ravel() / 2e-5, rel=1e-4, abs=1e-4)


def test_allocation_counts_every_point_once():
    allocation = target_of("galaxies", Gaussian(), 3).allocation
    share = numba.njit(
        lambda allocation, m, components: np.exp(
            log_allocation(allocation, m, components, 0 * components)
        )
    )
    for components in np.random.default_rng(0).normal(size=(5, 3, 2)):
        shares = [
            share(allocation, m, components[list(o)])
            for m in range(len(allocation.centres))
            for o in permutations(range(3))
        ]
        assert len(shares) > 6 and sum(shares) == approx(1)


def test_a_spare_coin_may_dwindle_beside_its_twin():
    """No range of the spare coin's share u of its twin's weight may be missed."""
    X = np.array([[heads, 50] for heads in range(51)], float)
    counts = np.rint(stats.binom.pmf(X[:, :1], 50, [0.2, 0.7]) @ [600, 2400])
    drawn = sample(X, Binomial(), 3, counts=counts, draws=8000, target_accept=0.95)["posterior"]
    weight, high = drawn["weight"].values, drawn["p"].values > 0.45
    twins = high.sum(axis=-1) == 2
    share = np.where(high, weight, 1).min(axis=-1)[twins] / (weight * high).sum(axis=-1)[twins]
    # The gap that the data allow grows as 1/√(u(1 − u)), which makes u's law the arcsine.
    angle = np.arcsin(np.sqrt(share[share > 0.02]))
    tallies = np.histogram(angle, 5, (np.arcsin(np.sqrt(0.02)), np.pi / 4))[0]
    assert tallies / tallies.mean() == approx(np.ones(5), abs=0.2)


def test_relabelling_undoes_any_shuffle():
    mixture = Mixture.of(problem(Gaussian(), k=4)[0], Gaussian(), 4)
    draws = draw_fast(Posterior(mixture, prior_for(Gaussian()), 0), draws=100)
    shuffle = np.random.default_rng(0).permuted(np.tile(np.arange(4), (4, 100, 1)), axis=-1)
    shuffled, first = draws.permuted(shuffle), draws.theta.at((0, 0))
    orders, _ = relabel(Coreset.around(mixture, first), shuffled.theta, first)
    for restored, original in zip(shuffled.permuted(orders).theta, draws.theta, strict=True):
        assert (restored == original).all()


def test_components_that_share_a_first_mean_stay_apart():
    table = compare(CASES / "shared-first-mean.csv", Gaussian(), 2).table
    heights = table.loc[["mean[0, y]", "mean[1, y]"]].sort_values("mean")
    assert heights["mean"].tolist() == approx([0, 6], abs=0.2) and heights["sd"].max() < 0.15


def test_one_seed_gives_one_posterior_on_any_number_of_threads():
    first = sample("galaxies", Gaussian(), 3, draws=50, seed=3)
    with one_core():
        assert sample("galaxies", Gaussian(), 3, draws=50, seed=3).equals(first)
    assert not sample("galaxies", Gaussian(), 3, draws=50, seed=4).equals(first)
    assert first["posterior"]["covariance"].dims == (
        "chain",
        "draw",
        "cluster",
        "feature",
        "other_feature",
    )


def test_sample_warns_of_divergences():
    with pytest.warns(RuntimeWarning, match="diverged"):
        sample(CASES / "far-outlier.csv", Gaussian(), 2, target_accept=0.3)


def test_the_posterior_follows_the_units():
    X, _ = problem(Gaussian())
    plain, scaled = (
        sample(X * s, Gaussian(), 2)["posterior"]["mean"] / s for s in (1, np.array([1e-7, 1e7]))
    )
    assert_mean(scaled[..., 0, 1], float(plain[..., 0, 1].mean()))


@pytest.mark.parametrize(
    ("d", "options", "cause"),
    [
        (40, {}, "limit is 1,000"),
        (2, {"draws": 10**8}, "has room for"),
        (2, {"prior": {"alpha": 1}}, "use concentration, mean_sd"),
        (2, {"prior": {"mean_sd": -1}}, "mean_sd must be"),
    ],
)
def test_what_cant_be_sampled_is_refused(d, options, cause):
    with pytest.raises(InputError, match=cause):
        sample(problem(Gaussian(), d=d)[0], Gaussian(), 2, **options)
