import numpy as np
import pytest
from pytest import approx
from scipy import stats
from support import CASES, problem

from mixcheck.compare import select
from mixcheck.data import InputError
from mixcheck.em import Binomial, Gaussian, Mixture, Poisson
from mixcheck.models import sample
from mixcheck.models.loo import loo

# mclust 6.0 on faithful, converged to 1e-14, with its signs reversed: df, BIC and ICL at K=1 and 2.
MCLUST = {
    "full": [[5, 2607.6225, 2607.6225], [11, 2322.191743, 2322.704681]],
    "tied": [[5, 2607.6225, 2607.6225], [8, 2325.219935, 2326.709390]],
    "diag": [[4, 3055.834862, 3055.834862], [9, 2346.064924, 2346.160839]],
    "spherical": [[3, 4024.721479, 4024.721479], [7, 3458.299179, 3460.876747]],
}


@pytest.mark.parametrize("covariance", MCLUST)
def test_bic_and_icl_are_mclusts(covariance):
    table = select("faithful", Gaussian(covariance), 2).table
    assert table[["n_parameters", "bic", "icl"]].to_numpy() == approx(
        np.array(MCLUST[covariance]), abs=1e-3
    )
    assert (table["aic"] == 2 * table["n_parameters"] - 2 * table["log_likelihood"]).all()


@pytest.mark.parametrize("family", [Binomial(), Poisson(), Gaussian()], ids=repr)
@pytest.mark.parametrize("k", [1, 3])
def test_bic_finds_the_true_k(family, k):
    selection = select(problem(family, k, n=400)[0], family, range(1, 5))
    assert selection.best_k == k and selection.table.index.tolist() == [1, 2, 3, 4]


def test_a_degenerate_fit_never_wins():
    selection = select(CASES / "tied-values.csv", Gaussian(), 3)
    assert selection.table["bic"].idxmin() != selection.best_k == 1
    assert selection.table["degenerate"].tolist() == [False, True, True]


def test_a_k_that_the_rows_cant_bear_is_left_out_with_a_note():
    selection = select(problem(Gaussian(), n=10)[0], Gaussian())
    assert selection.table.index.max() == 3 and "too few rows" in selection.best.data.notes[-1]
    with pytest.raises(InputError, match="at most 50"):
        select("faithful", Gaussian(), range(1, 10**12))


def test_the_likelihood_ratio_test_sees_real_components_only():
    p = [
        select(problem(Poisson(), 2, seed=s)[0], Poisson(), 3, bootstrap=19).table["lrt_p"]
        for s in range(5)
    ]
    assert all(np.isnan(row[1]) and row[2] == 1 / 20 for row in p)
    assert np.median([row[3] for row in p]) > 0.1


@pytest.mark.parametrize("rows", [40, 20_000])
def test_loo_is_exact_leave_one_out_for_one_coin(rows):
    rng = np.random.default_rng(0)
    trials = rng.integers(0, 2000, rows)
    X = np.column_stack([rng.binomial(trials, 0.3), trials])
    heads, tails = X[:, 0], X[:, 1] - X[:, 0]
    exact = stats.betabinom.logpmf(heads, trials, 1 + heads.sum() - heads, 1 + tails.sum() - tails)
    score = loo(Mixture.of(X, Binomial(), 1), sample(X, Binomial(), 1))
    assert score.elpd == approx(exact.sum(), abs=0.3) and score.pareto_warnings == 0
    assert score.se == approx(exact.std() * np.sqrt(rows), rel=0.1)


def test_loo_joins_the_table_and_warns_of_an_outlier():
    table = select("faithful", Gaussian(), 2, loo=True).table
    assert table["elpd_diff"][1] < -5 * table["elpd_diff_se"][1] < 0 == table["elpd_diff"][2]
    assert table["pareto_warnings"].tolist() == [0, 0]
    assert (
        select(CASES / "far-outlier.csv", Gaussian(), 1, loo=True).table["pareto_warnings"][1] == 1
    )
