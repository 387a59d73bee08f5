"""Draws and estimates that were made elsewhere."""

from functools import cache

import arviz as az
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import logsumexp
from sklearn.decomposition import PCA
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PowerTransformer, StandardScaler
from support import CASES, codes, problem, scipy_log_densities

from mixcheck.compare import compare, load, predict
from mixcheck.data import InputError, observe
from mixcheck.em import Binomial, Gaussian, Poisson, estimators, fit
from mixcheck.models import sample
from mixcheck.report import plot_energy

X = observe("faithful").values
FRAME = pd.DataFrame(X, columns=["eruptions", "waiting"])
NAMES = {"weight": "w", "mean": "mu"}


@cache
def ours(covariance="full", columns=2):
    return compare(X[:, :columns], Gaussian(covariance), 2)


def as_theirs(checked, spread=lambda covariance: {"covariance": covariance}):
    """Under other names, and with the labels switched in every other chain."""
    draws = {name: values.values.copy() for name, values in checked.idata["posterior"].items()}
    for values in draws.values():
        values[::2] = values[::2, :, ::-1]
    return {"w": draws["weight"], "mu": draws["mean"], **spread(draws["covariance"])}


def sd_of(covariance):
    return np.sqrt(covariance.diagonal(0, -2, -1))


def packed_roots(covariance):
    packed = np.linalg.cholesky(covariance)[..., [0, 1, 1], [0, 0, 1]]
    return {"a": packed[:, :, 0], "b": packed[:, :, 1]}


@pytest.mark.parametrize(
    ("covariance", "columns", "spread", "names"),
    [
        ("full", 2, lambda c: {"covariance": c}, {}),
        ("full", 2, lambda c: {"L": np.linalg.cholesky(c)}, {"cholesky": "L"}),
        ("full", 2, packed_roots, {"cholesky": ["a", "b"]}),
        ("tied", 2, lambda c: {"Sigma": c[:, :, 0]}, {"covariance": "Sigma"}),
        ("diag", 2, lambda c: {"sigma": sd_of(c)}, {"sd": "sigma"}),
        ("spherical", 2, lambda c: {"sd": sd_of(c)[..., 0]}, {}),
        ("full", 1, lambda c: {"sigma": sd_of(c)[..., 0]}, {"sd": "sigma"}),
        ("tied", 1, lambda c: {"sigma": sd_of(c)[..., 0, 0]}, {"sd": "sigma"}),
    ],
)
def test_draws_in_any_form_are_relabelled_and_judged_alike(covariance, columns, spread, names):
    own = ours(covariance, columns)
    idata = az.from_dict({"posterior": as_theirs(own, spread)})
    checked = compare(X[:, :columns], Gaussian(covariance), 2, idata=idata, names=NAMES | names)
    assert (checked.verdict, checked.posterior["sampler"]) == (own.verdict, "given")
    assert checked.posterior["max_r_hat_before"] > 1.5 and checked.posterior["healthy"]
    for column in ("mean", "sd"):
        assert checked.table[column].to_numpy() == approx(own.table[column].to_numpy())


def test_one_chain_in_single_precision_gets_a_report_that_says_what_is_unknown(tmp_path):
    draws = {name: np.concat(v)[None].astype("float32") for name, v in as_theirs(ours()).items()}
    draws["secret"] = np.full((1, 4000), 12345.0)
    again = load(compare(X, Gaussian(), 2, idata=draws, names=NAMES).save(tmp_path))
    assert again.verdict == "agree" and "secret" not in again.idata["posterior"]
    assert again.posterior["divergences"] is None and again.modes["mass"].isna().all()
    assert "taken on trust" in (tmp_path / "report.html").read_text()
    assert predict(again, [[2, 50], [4.5, 80]])["posterior_component"].tolist() == [0, 1]
    with pytest.raises(InputError, match="came without"):
        plot_energy(again)


def test_their_likelihood_and_prior_are_used_where_they_come():
    own = compare(X[:40], Gaussian(), 2)
    draws = {name: values.values for name, values in own.idata["posterior"].items()}
    rows = [
        logsumexp(scipy_log_densities(X[:40], {n: v[place] for n, v in draws.items()}), axis=1)
        for place in np.ndindex(4, 1000)
    ]
    groups = {
        "posterior": draws,
        "log_likelihood": {"y": np.reshape(rows, (4, 1000, 40)) + 7},  # Stan drops constants
        "log_prior": {"all": own.idata["sample_stats"]["total_log_prior"].values},
    }
    checked = compare(X[:40], Gaussian(), 2, idata=az.from_dict(groups))
    assert checked.table["prior_shift"].to_numpy() == approx(own.table["prior_shift"].to_numpy())
    assert "trust" not in repr(checked)
    with pytest.raises(InputError, match="isn't that of this mixture"):
        compare(X[:41], Gaussian(), 2, idata=az.from_dict(groups))


def test_chains_that_missed_the_best_mode_reject_nothing():
    rows = np.repeat([[10, 100], [50, 100], [90, 100]], [60, 30, 10], axis=0)
    lower = fit(rows, Binomial(), 2, start={"p": [0.2, 0.9], "weight": [0.9, 0.1]})
    noise, errors = np.random.default_rng(0).normal(size=(4, 500, 3)), lower.standard_errors
    weight = lower.parameters["weight"] + errors["weight"] * noise[..., :1] * [0.5, -0.5]
    stuck = {"weight": weight, "p": lower.parameters["p"] + errors["p"] * noise[..., 1:]}
    checked = compare(rows, Binomial(), 2, idata=stuck)
    assert checked.em.log_likelihood > lower.log_likelihood + 100
    assert checked.verdict != "disagree"
    assert "missed a mode" in dict(checked.findings)["unsettled-search"]


def test_draws_from_one_of_several_modes_dont_agree():
    idata = sample("galaxies", Gaussian(), 3, draws=2000, target_accept=0.99)
    first = idata["sample_stats"]["mode"].values == 0
    draws = {name: values.values[first][None] for name, values in idata["posterior"].items()}
    checked = compare("galaxies", Gaussian(), 3, idata=draws)
    assert checked.verdict == "inconclusive" and "several-modes" in codes(checked)


@pytest.mark.parametrize(
    ("make", "names", "cause"),
    [
        (lambda: as_theirs(ours()), {}, "no variable 'weight'.*'w', 'mu'"),
        (lambda: as_theirs(ours()), NAMES | {"sigma": "s"}, "use weight, mean, covariance, sd"),
        (lambda: as_theirs(ours()), NAMES | {"sd": "covariance"}, "must have shape"),
        (lambda: as_theirs(ours()), {"weight": "w", "mean": "w"}, "must have shape"),
        (lambda: as_theirs(ours("diag")), NAMES, "fixed or repeats"),
        (lambda: as_theirs(ours("tied")), NAMES, "fixed or repeats"),
        (lambda: as_theirs(ours(), lambda c: {"covariance": c * np.nan}), NAMES, "aren't finite"),
        (lambda: compare(FRAME.iloc[:, ::-1], Gaussian(), 2).idata, {}, "in that order"),
        (lambda: "nowhere.nc", {}, "Can't read"),
        (lambda: [1, 2], {}, "posterior group"),
    ],
)
def test_draws_that_dont_suit_are_refused(make, names, cause):
    with pytest.raises(InputError, match=cause):
        compare(FRAME, Gaussian(), 2, idata=make(), names=names)


def mixture(**options):
    return GaussianMixture(2, tol=1e-8, random_state=0, **options)


@pytest.mark.parametrize("data", [X, FRAME], ids=["array", "frame"])
@pytest.mark.parametrize(
    "make",
    [
        lambda: make_pipeline(StandardScaler(), mixture()),
        lambda: make_pipeline(MinMaxScaler(), "passthrough", PCA(), mixture(reg_covar=0)),
        lambda: make_pipeline(StandardScaler(), estimators.GaussianMixture(2, random_state=0)),
        lambda: GridSearchCV(mixture(), {"n_components": [1, 2]}),
        lambda: GridSearchCV(
            make_pipeline(StandardScaler(), mixture()), {"gaussianmixture__n_init": [1]}
        ),
    ],
)
def test_pipelines_and_searches_come_back_in_the_datas_units(make, data):
    checked = compare(FRAME, Gaussian(), 2, estimate=make().fit(data))
    assert (checked.verdict, checked.findings) == ("agree", [])
    assert checked.em.log_likelihood == approx(-1130.26396, abs=1e-3)


def test_a_scaler_is_the_cure_for_a_ridge_on_tiny_units():
    tiny = observe(CASES / "tiny-units.csv").values
    assert "different-model" in codes(compare(tiny, Gaussian(), 2, estimate=mixture().fit(tiny)))
    scaled = make_pipeline(StandardScaler(), mixture()).fit(tiny)
    assert compare(tiny, Gaussian(), 2, estimate=scaled).verdict == "agree"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: BayesianGaussianMixture(n_components=2, random_state=0).fit(X), "variational"),
        (lambda: mixture(reg_covar=0.1).fit(X), "reg_covar of 0.1"),
        (lambda: fit(X, Gaussian("diag"), 2), "--covariance diag"),
        (lambda: fit(X, Gaussian(), 2, held_weights=[0.5, 0.5]), "--held-weights"),
    ],
)
def test_a_fit_of_another_objective_isnt_told_to_run_longer(make, cause):
    checked = compare(X, Gaussian(), 2, estimate=make())
    assert checked.verdict != "agree" and "not-converged" not in codes(checked)
    assert cause in dict(checked.findings)["different-model"]


@pytest.mark.parametrize(
    ("make", "covariance", "cause"),
    [
        (lambda: make_pipeline(PowerTransformer(), mixture()).fit(X), "full", "more than rescale"),
        (lambda: make_pipeline(PCA(1), mixture()).fit(X), "full", "shape|more than rescale"),
        (
            lambda: make_pipeline(StandardScaler(), mixture(covariance_type="spherical")).fit(X),
            "spherical",
            "aren't so in the data's units",
        ),
        (lambda: make_pipeline(StandardScaler(), mixture()), "full", "Give a fitted model"),
        (
            lambda: {"weights": [0.5, 0.5], "means": X[:2]},
            "full",
            r"'weight' \(K\), 'mean' \(K, d\), 'covariance' \(K, d, d\), for K=2 .* d=2",
        ),
    ],
)
def test_an_estimate_that_cant_be_mapped_is_told_what_would_do(make, covariance, cause):
    with pytest.raises(InputError, match=cause):
        compare(X, Gaussian(covariance), 2, estimate=make())


def test_counts_cant_be_rescaled():
    counts = problem(Poisson())[0]
    pipeline = make_pipeline(
        StandardScaler(with_mean=False, with_std=False), estimators.PoissonMixture(2)
    )
    with pytest.raises(InputError, match="rescaled"):
        compare(counts, Poisson(), 2, estimate=pipeline.fit(counts))


@pytest.mark.parametrize("covariance", ["full", "tied", "diag", "spherical"])
def test_precisions_are_scikit_learns(covariance):
    own = estimators.GaussianMixture(2, covariance_type=covariance, random_state=0).fit(X)
    start = {"weights_init": own.weights_, "means_init": own.means_}
    theirs = GaussianMixture(
        2, covariance_type=covariance, reg_covar=0, precisions_init=own.precisions_, **start
    ).fit(X)
    assert own.precisions_ == approx(theirs.precisions_, rel=1e-4)
    assert own.precisions_cholesky_ == approx(theirs.precisions_cholesky_, rel=1e-4)
