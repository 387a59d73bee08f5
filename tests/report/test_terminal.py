"""The terminal keeps to a screen, however wide the data."""

from math import ceil

import numpy as np
import pytest
from report_runs import clusters, made
from support import REAL

from mixcheck.compare import select
from mixcheck.em import Categorical, Gaussian, StudentT, fit
from mixcheck.report.terminal import show_comparison, show_fit, show_selection

SCREEN_LINES, SCREEN_WIDTH = 40, 100
WIDE = {
    "wine": (show_fit, lambda: fit(REAL / "wine.csv", Gaussian(), 3, starts=2)),
    "200 columns": (show_fit, lambda: fit(clusters(300, 2, 200), Gaussian("diag"), 2, starts=2)),
    "many items": (show_fit, lambda: fit(REAL / "whiskey.csv", Categorical(), 3, counts="Freq")),
    "many models": (
        show_selection,
        lambda: select("faithful", [Gaussian(), StudentT()], 2, covariance="all"),
    ),
    "chosen": (show_comparison, lambda: made("chosen")),
    "classes": (show_comparison, lambda: made("classes")),
}


@pytest.mark.parametrize("name", WIDE)
def test_a_wide_run_keeps_to_a_screen(name, capsys):
    show, make = WIDE[name]
    show(make())
    lines = capsys.readouterr().out.splitlines()
    assert sum(max(ceil(len(line) / SCREEN_WIDTH), 1) for line in lines) <= SCREEN_LINES


def test_a_wide_fit_shows_what_tells_its_components_apart(capsys):
    values = np.random.default_rng(0).normal(size=(300, 30))
    values[:150, 21] += 10
    em = fit(values, Gaussian("diag"), 2)
    show_fit(em)
    out = capsys.readouterr().out
    first_trait = next(line for line in out.splitlines() if line.startswith("Average"))
    assert first_trait.startswith("Average x21") and "Of 122 parameters" in out
    assert f"{em.parameters['mean'][1, 21]:.4g} ± " in first_trait


def test_a_wide_comparison_shows_its_groups_and_not_only_covariances(capsys):
    show_comparison(made("iris"))
    assert "Average petal_length" in capsys.readouterr().out


@pytest.mark.parametrize(("window", "has_every_column"), [(100, False), (160, True)])
def test_a_table_loses_columns_rather_than_wrap(window, has_every_column, capsys, monkeypatch):
    run = made("modes")
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("COLUMNS", str(window))
    show_comparison(run)
    lines = capsys.readouterr().out.splitlines()
    assert max(len(line) for line in lines if line.startswith("covariance")) <= window
    assert any("MAP" in line for line in lines) == has_every_column


def test_one_step_is_singular(capsys):
    show_fit(fit("faithful", Gaussian(), 1))
    assert "converged after 1 step\n" in capsys.readouterr().out


def test_only_nuts_has_divergences(capsys):
    show_comparison(made("modes"))
    out = capsys.readouterr().out
    assert "Sampler (fast, Gibbs)" in out and "diverge" not in out
    show_comparison(made("faithful"))
    assert "0 divergences" in capsys.readouterr().out


def test_an_outside_estimate_is_not_headed_em(capsys):
    show_comparison(made("given"))
    lines = capsys.readouterr().out.splitlines()
    assert next(line for line in lines if line.startswith("parameter")).split()[1] == "given"


def test_a_comparison_of_one_column_prints_its_cut_point(capsys):
    (cut,) = made("waiting").cut_points.cuts
    show_comparison(made("waiting"))
    assert f"{cut.em:.5g} (95%: {cut.lower:.5g} to {cut.upper:.5g})" in capsys.readouterr().out
