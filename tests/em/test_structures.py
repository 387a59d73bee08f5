"""The 14 covariance structures, against mclust and against a general-purpose optimiser."""

import numpy as np
import pytest
from pytest import approx
from scipy.linalg import expm
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from support import CASES, REAL, problem, scipy_log_densities, with_gaps

from mixcheck.compare import load
from mixcheck.data import InputError, observe
from mixcheck.em import STRUCTURES, Gaussian, StudentT, fit
from mixcheck.em.estimators import GaussianMixture

# mclust 6.0's log-likelihood and parameter count, with K=3 for wine and 4 for crabs.
MCLUST = {
    "EII": {"wine": (-11496.284, 42), "crabs": (-2239.413, 24)},
    "VII": {"wine": (-11183.517, 44), "crabs": (-2206.843, 27)},
    "EEI": {"wine": (-3422.821, 54), "crabs": (-2123.692, 28)},
    "VEI": {"wine": (-3387.27, 56), "crabs": (-2099.371, 31)},
    "EVI": {"wine": (-3310.022, 78), "crabs": (-2121.464, 40)},
    "VVI": {"wine": (-3294.308, 80), "crabs": (-2095.866, 43)},
    "EEE": {"wine": (-3171.186, 132), "crabs": (-1361.676, 38)},
    "VEE": {"wine": (-3134.018, 134), "crabs": (-1396.073, 41)},
    "EVE": {"wine": (-3040.565, 156), "crabs": (-1346.544, 50)},
    "VVE": {"wine": (-3015.595, 158), "crabs": (-1307.931, 53)},
    "EEV": {"wine": (-2914.182, 288), "crabs": (-1240.998, 68)},
    "VEV": {"wine": (-2873.764, 290), "crabs": (-1315.279, 71)},
    "EVV": {"wine": (-2830.65, 312), "crabs": (-1273.442, 80)},
    "VVV": {"wine": (-2788.482, 314), "crabs": (-1299.024, 83)},
}
IN_USERS_UNITS = {"EII", "VII", "EVE", "VVE", "EEV", "VEV"}
each_structure = pytest.mark.parametrize("code", STRUCTURES)


@each_structure
@pytest.mark.parametrize(("name", "k"), [("wine", 3), ("crabs", 4)])
def test_the_likelihood_is_no_lower_than_mclusts_with_as_many_parameters(code, name, k):
    result = fit(REAL / f"{name}.csv", Gaussian(code), k, effort=0.1)
    theirs, n_parameters = MCLUST[code][name]
    assert result.log_likelihood > theirs - 0.001 and result.n_parameters == n_parameters
    assert result.converged and np.isfinite(result.summary()["em_se"]).all()


def from_parts(vector, code, k, d):
    """Covariances, from log volumes, log shapes and the entries of skew-symmetric matrices."""
    parts = []
    for letter, part in zip(code, np.split(vector.reshape(k, -1), [1, 1 + d], axis=1), strict=True):
        parts.append({"V": part, "E": part[:1], "I": 0 * part}[letter])
    volume, shape, angles = parts
    lengths = np.exp(volume + shape - shape.mean(axis=1, keepdims=True))
    axes = expm(angles.reshape(-1, d, d) - angles.reshape(-1, d, d).mT)
    return np.broadcast_to(axes * lengths[:, None] @ axes.mT, (k, d, d))


@each_structure
def test_no_optimiser_improves_on_the_m_step(code):
    """From unconstrained data, so that every constraint bites."""
    k, d = 2, 3
    X, _ = problem(Gaussian(), k, d, seed=3)
    start = {"weight": [0.5, 0.5], "mean": X[:k], "covariance": [20 * np.eye(d)] * k}
    gamma = softmax(scipy_log_densities(X, start), axis=1)
    size = gamma.sum(axis=0)
    offsets = X - (gamma.T @ X / size[:, None])[:, None]
    scatter = (offsets * gamma.T[:, :, None]).mT @ offsets

    def loss(covariance):
        spread = np.linalg.solve(covariance, scatter).trace(axis1=1, axis2=2)
        return (size * np.linalg.slogdet(covariance).logabsdet + spread).sum() / 2

    stepped = fit(X, Gaussian(code), k, start=start, max_iter=1, tol=0, accelerate=False)
    starts = np.random.default_rng(0).normal(0, 0.5, (3, k * (1 + d + d * d)))
    best = min(minimize(lambda v: loss(from_parts(v, code, k, d)), each).fun for each in starts)
    assert loss(stepped.parameters["covariance"]) == approx(best, abs=1e-3)


@each_structure
def test_only_some_structures_depend_on_the_columns_units(code):
    X = observe("iris").values
    usual, alike, unlike = (
        fit(X * scale, Gaussian(code), 2).log_likelihood + len(X) * np.log(scale).sum()
        for scale in (np.ones(4), np.full(4, 1e-30), np.array([1e-4, 1, 30, 1e3]))
    )
    assert alike == approx(usual, abs=1e-6)
    assert (unlike != approx(usual, abs=1e-6)) == (code in IN_USERS_UNITS)


@each_structure
@pytest.mark.parametrize("X", ["iris", REAL / "crabs.csv"], ids=["iris", "correlated"])
def test_a_fit_has_its_own_structure_and_any_wider_one_but_no_other(code, X):
    covariance = fit(X, Gaussian(code), 3, starts=2).parameters["covariance"]
    printed = np.vectorize(lambda x: float(f"{x:.7g}"))(covariance)
    for other in STRUCTURES:
        is_wider = all("IEV".index(a) <= "IEV".index(b) for a, b in zip(code, other, strict=True))
        assert Gaussian(other).parameters["covariance"].holds(printed) == is_wider, other


@each_structure
def test_in_one_column_only_the_volume_is_left(code):
    waiting = observe("faithful").values[:, 1]
    result, plain = (fit(waiting, Gaussian(name), 2) for name in (code, code[0]))
    assert result.bic == approx(plain.bic)


@pytest.mark.parametrize("code", ["EVI", "VVE", "EVV"])
def test_a_component_that_collapses_is_named_and_its_run_opens(code, tmp_path):
    X = np.r_[problem(Gaussian(), k=1)[0], np.c_[np.arange(20) + 50, np.zeros(20)]]
    start = {"mean": [X[0], X[-10]], "covariance": [9 * np.eye(2)] * 2}
    result = fit(X, Gaussian(code), 2, start=start)
    assert result.degenerate and "Component 1 rests on the 20 rows" in result.findings[0].message
    saved = load(result.save(tmp_path))
    assert saved.degenerate and saved.parameters["mean"] == approx(result.parameters["mean"])
    assert saved.parameters["covariance"][0] == approx(result.parameters["covariance"][0], rel=1e-4)


@pytest.mark.parametrize("family", [Gaussian("VEI"), Gaussian("EVV"), StudentT("VVE")], ids=repr)
def test_with_missing_cells_em_ends_where_the_likelihood_is_level(family):
    result = fit(with_gaps(problem(family, d=3, n=300)[0], 0.15), family, 2)
    mixture, values = result.mixture, result.data.values

    def log_likelihood(step):
        parameters = mixture.constrain(mixture.moved(result.theta, step))
        each = family.scipy_log_density(parameters, values)
        return logsumexp(each, b=parameters["weight"][:, None], axis=0).sum()

    steps = 1e-5 * np.eye(result.n_parameters)
    assert log_likelihood(0 * steps[0]) == approx(result.log_likelihood, rel=1e-10)
    assert max(abs(log_likelihood(s) - log_likelihood(-s)) for s in steps) / 2e-5 < 1e-2


@pytest.mark.parametrize("code", ["VEI", "VEE", "VVE", "VEV"])
def test_a_run_opens_in_which_a_volume_has_vanished(code, tmp_path):
    result = fit(CASES / "tied-values.csv", Gaussian(code), 4, starts=12, max_iter=300)
    assert any(optimum.degenerate for optimum in result.optima)
    for theirs, ours in zip(load(result.save(tmp_path)).optima, result.optima, strict=True):
        assert theirs.parameters["covariance"] == approx(
            ours.parameters["covariance"], rel=1e-9, abs=0
        )


@pytest.mark.parametrize("code", ["VEI", "VEE", "EEV", "VEV"])
@pytest.mark.parametrize("k", [1, 2])
def test_an_equal_shape_that_collapses_onto_ties_is_degenerate(code, k):
    """A Student t has no bound once most rows tie in one column."""
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(400, 3)) * [1000, 10, 1], rng.random(400) < 0.02]
    result = fit(X, StudentT(code), k, effort=0.01)
    assert result.degenerate or result.parameters["scale"][:, -1, -1].min() > 1e-12


def test_the_four_names_are_four_of_the_codes():
    names = {"full": "VVV", "tied": "eee", "diag": "VVI", "spherical": "VII"}
    assert all(Gaussian(name) == Gaussian(code) for name, code in names.items())
    assert StudentT("vve").options == {"covariance": "VVE"}
    with pytest.raises(InputError, match="VVE"):
        Gaussian("VIV")


def test_axes_between_columns_of_vastly_unlike_units_are_refused():
    with pytest.raises(InputError, match="depends on the columns' units"):
        fit(observe("faithful").values * [1, 1e12], Gaussian("VVE"), 2)


def test_the_estimator_takes_a_code():
    model = GaussianMixture(3, covariance_type="VEV", random_state=0).fit(observe("iris").values)
    assert model.covariances_ @ model.precisions_ == approx(np.array([np.eye(4)] * 3), abs=1e-9)
