import json
from functools import cache
from itertools import permutations

import numpy as np
import pytest
from pytest import approx
from sklearn.mixture import GaussianMixture
from support import CASES, EVERY_FAMILY, codes, problem, scipy_log_densities, scipy_log_likelihood

from mixcheck.compare import compare
from mixcheck.data import InputError, observe
from mixcheck.em import Binomial, Gaussian, Poisson, fit, simulate
from mixcheck.em.given import reorder

checked = cache(compare)


def scikit_learns(name, k):
    X = observe(CASES / name).values
    return compare(X, Gaussian(), k, estimate=GaussianMixture(k, random_state=0).fit(X))


@pytest.mark.parametrize(
    "model",
    [
        ("faithful", Gaussian(), 2),
        ("iris", Gaussian(), 3),
        ("coins", Binomial(), 3),
        ("saxony", Binomial(), 2),
        (CASES / "tiny-units.csv", Gaussian(), 2),
        (CASES / "parallel-bands.csv", Gaussian(), 3),
        (CASES / "shared-first-mean.csv", Gaussian(), 2),
    ],
)
def test_a_good_fit_agrees_and_raises_no_finding(model):
    check = checked(*model)
    assert (check.verdict, check.findings) == ("agree", [])


@pytest.mark.parametrize("family", EVERY_FAMILY, ids=repr)
@pytest.mark.parametrize(("k", "held"), [(1, None), (2, None), (2, [0.5, 0.5])])
def test_with_many_rows_the_three_estimates_meet(family, k, held):
    check = compare(problem(family, k, n=2000)[0], family, k, held_weights=held)
    table = check.table
    assert check.verdict == "agree"
    assert (abs(table["map"] - table["em"]) < 0.3 * table["sd"]).all() and abs(
        table["z"]
    ).max() < 0.3
    assert table["em_se"].to_numpy() == approx(table["sd"].to_numpy(), rel=0.1)


def test_a_ridge_on_tiny_units_is_named():
    check = scikit_learns("tiny-units.csv", 2)
    assert check.verdict == "disagree" and "reg_covar" in check.findings[0].message


def test_scikit_learns_bands_are_rejected():
    check = scikit_learns("parallel-bands.csv", 3)
    assert check.verdict == "disagree" and codes(check) & {"not-converged", "local-optimum"}


def test_a_loose_stop_on_a_flat_likelihood_never_agrees():
    check = scikit_learns("slow-overlap.csv", 2)
    assert check.verdict != "agree" and "not-converged" in codes(check) and not check.em.converged


def test_an_early_stop_never_agrees():
    early = fit("coins", Binomial(), 3, start={"p": [0.4, 0.5, 0.6]}, max_iter=1, accelerate=False)
    check = compare("coins", Binomial(), 3, estimate=early)
    assert (check.verdict, codes(check)) == ("disagree", {"not-converged"})
    assert check.em.iterations == 1 and check.table["em_se"].isna().all()


def test_a_stop_that_changes_nothing_that_matters_has_converged():
    path = fit("iris", Gaussian(), 3, start=_rough_iris(), accelerate=False, max_iter=300)
    loss = path.log_likelihood - path.history
    near, far = (path.steps[np.flatnonzero(loss > least)[-1]] for least in (0.06, 1))
    assert compare("iris", Gaussian(), 3, estimate=near).verdict == "agree"
    assert "not-converged" in codes(compare("iris", Gaussian(), 3, estimate=far))


def _rough_iris():
    X = observe("iris").values.reshape(3, 50, 4)
    return {"mean": X.mean(axis=1), "covariance": [0.2 * np.eye(4)] * 3}


def test_rows_moved_counts_the_rows_that_change_label():
    check = checked("iris", Gaussian(), 3)
    X = check.em.data.values
    for optimum, moved in zip(check.em.optima, check.optima["rows_moved"], strict=True):
        if not optimum.degenerate:
            labels = scipy_log_densities(X, optimum.parameters).argmax(axis=1)
            changed = [np.array(p)[labels] != check.em.labels for p in permutations(range(3))]
            assert moved == approx(np.mean(changed, axis=1).min())


def test_an_interval_outside_its_range_is_named_but_bars_nothing():
    rare = simulate(Binomial(), {"weight": [0.1, 0.9], "p": [0.2, 0.8]}, 3000, trials=30, seed=2)
    for check in (compare(rare.values[:30], Binomial(), 2), checked("deaths", Poisson(), 2)):
        assert (check.verdict, codes(check)) == ("agree", {"unreliable-errors"})
        assert "weight[0] gives a 95% interval of -0.0" in check.findings[0].message
    assert compare(rare.values, Binomial(), 2).findings == []


def test_a_flat_prior_shows_no_pull():
    table = compare(problem(Binomial(), n=10)[0], Binomial(), 2).table
    assert table["prior_shift"].to_numpy() == approx(0, abs=1e-9)


def test_a_lower_optimum_is_named():
    lower = next(o for o in fit("iris", Gaussian(), 3).optima if o.log_likelihood < -189)
    check = compare("iris", Gaussian(), 3, estimate=lower.parameters)
    assert check.verdict != "agree" and "local-optimum" in codes(check)
    assert check.optima["is_estimate"].sum() == 1 and not check.optima["is_estimate"][0]


def test_a_parameter_four_sds_off_is_rejected_by_name():
    good = checked("faithful", Gaussian(), 2)
    moved = {name: values.copy() for name, values in good.em.parameters.items()}
    moved["mean"][1, 1] += 4 * good.table["sd"]["mean[1, waiting]"]
    check = compare("faithful", Gaussian(), 2, estimate=moved)
    assert check.verdict == "disagree" and "mean[1, waiting]" in check.reason
    assert check.em.log_likelihood == approx(scipy_log_likelihood(check.em.data.values, moved))


def test_a_collapsed_estimate_is_judged_not_refused():
    X = observe("faithful").values
    collapsed = {
        "weight": [0.996, 0.004],
        "mean": [X.mean(axis=0), X[0]],
        "covariance": [np.cov(X.T), np.zeros((2, 2))],
    }
    check = compare(X, Gaussian(), 2, estimate=collapsed)
    assert check.verdict == "disagree" and "degenerate-component" in codes(check)


def test_the_posterior_ignores_the_estimate_and_its_labels(tmp_path):
    own = checked("coins", Binomial(), 3)
    cycled = {
        name: values.tolist() for name, values in reorder(own.em.parameters, [1, 2, 0]).items()
    }
    (tmp_path / "fit.json").write_text(json.dumps(cycled))
    same = compare("coins", Binomial(), 3, estimate=tmp_path / "fit.json")
    assert same.verdict == "agree" and same.table["em"].to_numpy() == approx(
        own.table["em"].to_numpy()
    )
    wild = compare("coins", Binomial(), 3, estimate={"weight": [0.1, 0.1, 0.8], "p": [0.9, 0, 0.1]})
    assert (
        wild.verdict == "disagree" and wild.idata.equals(own.idata) and same.idata.equals(own.idata)
    )


@pytest.mark.parametrize("seed", range(2))
def test_thirty_melons_dont_pin_down_three_clusters(seed):
    check = compare("watermelon", Gaussian(), 3, seed=seed)
    assert check.verdict == "inconclusive" and check.posterior["healthy"]
    assert {"rival-optima", "fewer-components"} <= codes(check)
    assert check.optima["accepted"].sum() > 1
    assert check.posterior["max_r_hat_before"] >= check.posterior["max_r_hat"] - 0.005


def test_galaxies_have_several_modes_and_a_healthy_sampler():
    check = checked("galaxies", Gaussian(), 3)
    assert check.verdict == "inconclusive" and check.posterior["healthy"]
    assert "several-modes" in codes(check)
    assert check.modes["mass"].sum() == approx(1) and check.modes["holds_estimate"].sum() == 1


@pytest.mark.parametrize(
    ("name", "family", "cause"),
    [
        ("tied-values.csv", Gaussian(), "degenerate-component"),
        ("far-outlier.csv", Gaussian(), "degenerate-component"),
        ("two-trials.csv", Binomial(), "not-identifiable"),
    ],
)
def test_ill_posed_data_never_agree(name, family, cause):
    check = compare(CASES / name, family, 2)
    assert check.verdict != "agree" and cause in codes(check)


def test_spare_components_never_agree():
    check = compare(problem(Gaussian(), k=2, n=150)[0], Gaussian(), 4)
    assert check.verdict == "inconclusive" and "K=2" in dict(check.findings)["fewer-components"]


def test_a_boundary_is_no_disagreement():
    check = compare(CASES / "boundary.csv", Binomial(), 3)
    assert (check.verdict, codes(check)) == ("agree", {"boundary-estimate"})


def test_too_few_draws_never_agree():
    check = compare("faithful", Gaussian(), 2, draws=30)
    assert (check.verdict, codes(check)) == ("inconclusive", {"sampler-unhealthy"})


def test_a_strong_prior_is_blamed_and_its_pull_is_predicted():
    X, _ = problem(Binomial(), n=30)
    strong, stronger = (
        compare(X, Binomial(), 2, prior={"alpha": a, "beta": a}) for a in (100, 110)
    )
    assert "prior-pull" in codes(strong) and strong.posterior["max_prior_shift"] > 1
    quoted = dict(strong.findings)["prior-pull"]
    assert any(f"{value:.4g} (MAP)" in quoted for value in strong.table["map"])
    assert "prior-pull" not in codes(compare(X, Binomial(), 2))
    moved = (stronger.table["mean"] - strong.table["mean"]) / strong.table["sd"]
    assert moved["p[0]"] == approx(0.1 * strong.table["prior_shift"]["p[0]"], abs=0.1)
    assert checked("coins", Binomial(), 3).posterior["max_prior_shift"] < 0.1


def test_rows_in_doubt_are_named():
    check = checked("iris", Gaussian(), 3)
    rows, sureness = check.memberships, check.posterior_responsibilities.max(axis=1)
    assert rows["same_label"] > 0.95
    assert {row["row"] for row in rows["doubtful"]} >= set(np.flatnonzero(sureness < 0.8))
    assert rows["doubtful"][0]["where"] == f"line {rows['doubtful'][0]['row'] + 2}"


def test_the_bootstrap_joins_the_table():
    table = compare("coins", Binomial(), 3, bootstrap=200).table
    assert table["bootstrap_se"].to_numpy() == approx(table["sd"].to_numpy(), rel=0.2)


@pytest.mark.parametrize(
    ("estimate", "cause"),
    [
        (lambda X: GaussianMixture(2), "Give a fitted model"),
        (lambda X: GaussianMixture(3).fit(X), "shape"),
        (lambda X: GaussianMixture(2, covariance_type="diag").fit(X), r"Gaussian\('diag'\)"),
        (lambda X: fit("faithful", Gaussian(), 2, columns=["waiting", "eruptions"]), "same order"),
        (lambda X: {"mean": X[:2], "covariance": [np.eye(2)] * 2}, "no 'weight'"),
        (lambda X: "nowhere.json", "Can't read"),
    ],
)
def test_an_unfit_estimate_is_refused(estimate, cause):
    with pytest.raises(InputError, match=cause):
        compare("faithful", Gaussian("full"), 2, estimate=estimate(observe("faithful").values))
