"""One population isn't taken for groups, nor groups for one, and the advice leads somewhere."""

import re
import shlex

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from support import REAL, codes, problem, with_gaps

from mixcheck.cli import app
from mixcheck.compare import compare, load, select
from mixcheck.compare.rivals.fitting import other_shapes
from mixcheck.compare.rivals.transforms import Arcsinh, Power, best_transform
from mixcheck.data import InputError, observe
from mixcheck.em import (
    Binomial,
    Categorical,
    Gaussian,
    Mixed,
    NegativeBinomial,
    Poisson,
    StudentT,
    fit,
)

DIAGNOSES = {"one-population", "wrong-shape", "more-components"}


def rng():
    return np.random.default_rng(0)


def two_groups(noise, apart):
    return noise + apart * (np.arange(len(noise)) % 2).reshape(-1, *[1] * (noise.ndim - 1))


def winner(checked):
    (row,) = checked.rivals[checked.rivals["wins"]].itertuples()
    return row


def as_advised(X, formulas):
    """The rows after the formulas in a message, read as a user would."""
    X = np.reshape(X, (len(X), -1)).copy()
    for formula in formulas.split(", "):
        (column,) = map(int, re.findall(r"'x(\d+)'", formula))
        python = re.sub(r"'x\d+'", "x", formula).replace("^", "**")
        X[:, column] = eval(python, {"x": X[:, column], "log": np.log, "arcsinh": np.arcsinh})
    return X


@pytest.mark.parametrize(
    ("X", "options", "code", "advised"),
    [
        (REAL / "quine.csv", "--family poisson -k 2", "one-population", "negative-binomial -k 1"),
        (REAL / "quine.csv", "--family poisson -k 1", "wrong-shape", "negative-binomial -k 1"),
        (REAL / "lirat.csv", "-k 3", "one-population", "beta-binomial -k 1"),
        (REAL / "sp500.csv", "-k 2", "one-population", "student-t --covariance full -k 1"),
        (REAL / "newcomb.csv", "-k 1", "wrong-shape", "student-t --covariance full -k 1"),
        (
            two_groups(rng().standard_t(3, 1000), 12),
            "-k 4",
            "wrong-shape",
            "student-t --covariance full -k 2",
        ),
        (
            rng().negative_binomial(5, 1 / two_groups(np.full(1000, 2), 20)),
            "--family poisson -k 1",
            "more-components",
            "negative-binomial -k 2",
        ),
    ],
    ids=["quine 2", "quine 1", "lirat", "sp500", "newcomb", "two t", "two negative binomials"],
)
def test_the_advised_command_runs_and_has_no_rival(X, options, code, advised, tmp_path, capsys):
    def run(arguments, out):
        app([*arguments, "--no-report", "--out", str(tmp_path / out)], standalone_mode=False)
        return load(tmp_path / out)

    if isinstance(X, np.ndarray):
        np.savetxt(tmp_path / "rows.csv", X, header="y", comments="")
        X = tmp_path / "rows.csv"
    first = run(["compare", str(X), *options.split()], "first")
    assert first.verdict != "agree" and codes(first) & DIAGNOSES == {code}
    assert f"`--family {advised}`" in dict(first.findings)[code]
    assert f"by {first.em.bic - winner(first).bic:,.1f} in BIC" in dict(first.findings)[code]

    command = re.search("To check the rival that wins: mixcheck (.*)", capsys.readouterr().out)[1]
    second = run(shlex.split(command), "second")
    assert codes(second) == ({"outliers"} if "newcomb" in str(X) else set())
    assert second.em.bic == approx(winner(first).bic, abs=0.05)


@pytest.mark.parametrize(
    "X",
    [
        rng().lognormal(size=1000),
        stats.zscore(rng().lognormal(size=(1000, 2))),
        -rng().gamma(1.5, size=2000),
        rng().gamma([1, 4], size=(3000, 2)) * 1e-9,
        rng().standard_t(3, (3000, 3)),
        with_gaps(rng().lognormal(size=(800, 2)), 0.1),
    ],
    ids=["lognormal", "standardised", "left skew", "small units", "tails", "gaps"],
)
def test_the_advised_transform_makes_one_population(X):
    first = compare(X, Gaussian(), 2)
    rival = winner(first)
    assert first.verdict == "misfit" and rival.transforms in dict(first.findings)["one-population"]
    family = StudentT() if "student-t" in rival.options else Gaussian()
    assert compare(as_advised(X, rival.transforms), family, 1).verdict == "agree"


def test_a_logs_likelihood_is_scipys_lognormal():
    X = rng().lognormal(1, 0.7, 500)
    (rival,) = other_shapes(fit(X, Gaussian(), 1))
    expected = stats.lognorm.logpdf(X, np.log(X).std(), scale=stats.gmean(X)).sum()
    assert rival.formulas == ["log('x0')"] and rival.n_parameters == 3
    assert rival.log_likelihood == approx(expected)


def test_the_power_is_scipys_box_cox():
    x = rng().normal(5, 1, 4000) ** (1 / -0.75)
    assert best_transform(x, x) == Power(approx(stats.boxcox_normmax(x, method="mle"), abs=0.26))
    assert best_transform(*[rng().normal(5, 1, 4000)] * 2) is None


@given(st.floats(-2, 3), st.floats(-5, 5), st.floats(0.1, 5))
@settings(derandomize=True, database=None, deadline=None)
def test_a_transforms_slope_is_its_derivative(power, origin, width):
    power, x = round(power, 2), np.linspace(6, 9, 4)
    for transform in (Power(power, origin), Power(power, 15, True), Arcsinh(origin, width)):
        slope = abs(transform.of(x + 1e-5) - transform.of(x - 1e-5)) / 2e-5
        assert np.exp(transform.log_slope(x)) == approx(slope, rel=1e-5)


def test_skewed_groups_are_not_one_population():
    X = np.exp(two_groups(rng().normal(size=2000), 5))
    checked = compare(X, Gaussian(), 2)
    assert codes(checked) & DIAGNOSES == {"wrong-shape"} and winner(checked).k == 2


@pytest.mark.parametrize(("name", "family"), [("saxony", Binomial()), ("deaths", Poisson())])
def test_a_rival_that_wins_by_less_than_a_parameter_is_listed_but_bars_nothing(name, family):
    checked = compare(name, family, 2)
    assert checked.verdict == "agree" and not checked.rivals["wins"].any()
    assert 0 < checked.em.bic - checked.rivals["bic"][0] < np.log(checked.em.data.n_obs)


def test_a_rival_that_wins_by_thrift_alone_is_no_misfit():
    """Two normals, one within the other, fit their own rows best. But one t nearly does."""
    quantiles = stats.norm.ppf(np.linspace(0, 1, 402)[1:-1])
    checked = compare(np.r_[quantiles, 2 * quantiles], Gaussian(), 2)
    assert winner(checked).log_likelihood < checked.em.log_likelihood
    assert checked.verdict == "inconclusive" and "one-population" in codes(checked)


def test_a_spare_component_is_not_blamed_on_the_shape():
    checked = compare(problem(Gaussian(), k=2, n=600)[0], Gaussian(), 3, draws=100)
    assert "fewer-components" in codes(checked) and not codes(checked) & DIAGNOSES


def test_one_correlated_population_is_not_diagonal_groups():
    X = rng().multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 600)
    checked = compare(X, Gaussian("diag"), 3, draws=100)
    assert winner(checked).options == "--family gaussian --covariance full -k 1"


def test_a_part_of_mixed_columns_gets_its_wider_family():
    group = np.arange(900) % 2
    answers = group[:, None] ^ (rng().random((900, 4)) < 0.1)
    X = np.c_[answers, rng().negative_binomial(2, 0.1, 900)]
    checked = compare(X, Mixed({Categorical(): range(4), Poisson(): 4}), 2, draws=100)
    assert winner(checked).options == "--family negative-binomial --categorical x0,x1,x2,x3 -k 2"


def test_select_says_when_its_winner_loses():
    selection = select(REAL / "lirat.csv", Binomial())
    assert selection.best_k == 4 and "beta-binomial" in dict(selection.findings)["one-population"]


def test_select_compares_families_and_the_choice_is_saved(tmp_path):
    selection = select(REAL / "quine.csv", [Poisson(), NegativeBinomial()], 4)
    assert (selection.best.family, selection.best_k) == (NegativeBinomial(), 1)
    assert selection.table["log_likelihood"]["negative-binomial", 1] == approx(-559.1335, abs=1e-3)
    assert selection.table["log_likelihood"]["poisson", 2] == approx(-709.79, abs=0.05)
    record, saved = selection.to_dict(), load(selection.save(tmp_path))
    assert (record["family"], record["best_k"], record["findings"]) == ("negative-binomial", 1, [])
    assert saved.table.equals(selection.table) and saved.families == selection.families
    assert "negative-binomial, K=1" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_select_refuses_a_density_beside_probabilities():
    with pytest.raises(InputError, match="density"):
        select(observe(REAL / "quine.csv"), [Poisson(), Gaussian()])
