"""The figures: that they draw the run's own numbers, and leave matplotlib as they found it."""

from dataclasses import replace

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from report_runs import made
from scipy import stats
from support import REAL

from mixcheck import report
from mixcheck.compare import compare, select
from mixcheck.data import InputError
from mixcheck.em import Categorical, Gaussian, Poisson, fit
from mixcheck.em.mixture import MOST_COMPONENTS
from mixcheck.report.figures.outcomes import bin_edges, telling_columns
from mixcheck.report.style import colour, marker

pytestmark = pytest.mark.filterwarnings("error")

FIGURES = [name for name in report.__all__ if name.startswith("plot_")]


@pytest.fixture(scope="module")
def check():
    return compare("faithful", Gaussian(), 2, draws=100, tune=100, chains=2)


@pytest.mark.parametrize("name", FIGURES)
def test_a_figure_shows_itself_and_leaves_no_state(name, check):
    run = select("deaths", Poisson(), 2) if name == "plot_selection" else check
    if name in ("plot_profiles", "plot_item_pairs"):
        run = compare(REAL / "carcinoma.csv", Categorical(), 2, draws=100, chains=2)
    before = plt.get_fignums(), matplotlib.rcParams.copy()
    figure = getattr(report, name)(run)
    assert isinstance(figure, Figure)
    assert "<text" in figure._repr_svg_()
    assert all(ax.has_data() for ax in figure.axes)
    assert plt.get_fignums() == before[0]
    assert dict.__eq__(matplotlib.rcParams, before[1])


def test_fitted_counts_match_the_formula():
    em = fit("deaths", Poisson(), 2)
    (ax,) = report.plot_data(em).axes
    x, fitted = ax.lines[-1].get_data()
    shares = stats.poisson.pmf(x[:, None], em.parameters["rate"]) @ em.parameters["weight"]
    np.testing.assert_allclose(fitted, em.data.n_obs * shares, atol=3)
    np.testing.assert_array_equal(ax.patches[0].get_data().values, em.data.counts)


def test_a_density_has_the_area_of_its_histogram():
    (ax,) = report.plot_data(fit("faithful", Gaussian(), 2), ["waiting"]).axes
    (x, density), bars = ax.lines[-1].get_data(), ax.patches[0].get_data()
    assert np.trapezoid(density, x) == pytest.approx(bars.values @ np.diff(bars.edges), rel=0.01)


def test_an_ellipse_holds_95_percent_of_its_component(check):
    (ax,) = report.plot_data(check).axes
    ellipses, estimate = ax.collections[0], check.em.parameters
    for k, outline in enumerate(ellipses.get_segments()):
        offset = outline - estimate["mean"][k]
        distance = (offset @ np.linalg.inv(estimate["covariance"][k]) * offset).sum(axis=1)
        np.testing.assert_allclose(stats.chi2.cdf(distance, 2), 0.95)
        assert to_hex(ellipses.get_colors()[k]) == colour(k)


def test_a_panel_marks_its_own_row_of_the_table(check):
    name = "covariance[1, eruptions, waiting]"
    (ax,), row = report.plot_parameters(check, [name]).axes, check.table.loc[name]
    interval, _, estimate, error_bar = (line.get_xdata() for line in ax.lines)
    assert list(interval) == [row["lower"], row["upper"]]
    assert estimate[0] == row["em"]
    assert np.ptp(error_bar) == pytest.approx(2 * 1.96 * row["em_se"])
    edges = ax.patches[0].get_data().edges
    assert edges[0] < row["lower"] < row["upper"] < edges[-1] < row["upper"] + 3 * row["sd"]


def test_a_narrow_panel_spells_out_ordinary_names():
    names = ["covariance[0, sepal_length, petal_length]", "mean[0, sepal_length]"]
    titles = [ax.get_title() for ax in report.plot_parameters(made("iris"), names).axes]
    assert [" ".join(title.split()) for title in titles] == names


def test_traces_show_a_switch_before_relabelling_only(check):
    idata = check.idata.copy(deep=True)
    labels = idata["sample_stats"]["sampler_label"].values
    labels[:] = [1, 0]  # the commonest order is no switch, whichever it is
    labels[1, 50:] = [0, 1]
    before, after = (
        report.plot_trace(replace(check, idata=idata), relabelled).axes[0].lines[0].get_ydata()
        for relabelled in (False, True)
    )
    weight = idata["posterior"]["weight"].values.reshape(-1, 2)
    np.testing.assert_array_equal(after, weight[:, 0])
    np.testing.assert_array_equal(before, [*weight[:150, 0], *weight[150:, 1]])


def test_the_energy_plot_names_its_axes(check):
    assert all(ax.get_xlabel() and ax.get_ylabel() for ax in report.plot_energy(check).axes)


def test_influence_is_drawn_at_each_rows_own_line(tmp_path):
    values = np.random.default_rng(0).normal(size=60).round(3)
    values[[5, 17]] = values[40], 9  # a repeat, and an outlier that sorts last
    np.savetxt(tmp_path / "rows.csv", values, header="x", comments="")
    run = compare(tmp_path / "rows.csv", Gaussian(), 1, draws=500)
    (ax,) = report.plot_loo(run).axes
    lines, pareto_k = ax.collections[0].get_offsets().T
    assert lines[pareto_k.argmax()] == 19  # after the header, and counting from 1
    assert set(lines) == set(range(2, 62)) - {42}
    assert ax.texts[0].get_text() == "19"


def test_a_transformed_rival_is_drawn_in_the_datas_units():
    run = made("skewed")
    assert run.better_models[0].formulas == ["log('x0')"]
    _, ax = report.plot_better_models(run).axes
    (x, drawn), logs = ax.lines[-1].get_data(), np.log(run.em.data.values)
    bar_width = np.diff(ax.patches[0].get_data().edges)[0]
    expected = len(logs) * bar_width * stats.lognorm.pdf(x, logs.std(), scale=np.exp(logs.mean()))
    np.testing.assert_allclose(drawn, expected, rtol=1e-3)


def test_each_rival_optimum_is_drawn_with_its_own_ellipses():
    run = made("rival optima")
    _, ax = report.plot_rival_optima(run, [3]).axes
    centres = [outline[:-1].mean(axis=0) for outline in ax.collections[0].get_segments()]
    means = run.em.optima[3].parameters["mean"]
    np.testing.assert_allclose(np.sort(centres, axis=0), np.sort(means, axis=0))


def test_the_columns_shown_are_those_that_separate_the_components():
    values = np.random.default_rng(0).normal(size=(300, 6))
    values[:150, [1, 4]] += 8
    assert telling_columns(fit(values, Gaussian("diag"), 2), 2) == [1, 4]


def test_rounded_values_fall_evenly_into_bins():
    values = np.arange(100) / 10
    heights = np.histogram(values, bin_edges(values, 30, whole=False))[0]
    assert heights.sum() == 100
    assert len(set(heights[:-1])) == 1


def test_no_two_components_look_alike():
    assert len({(colour(k), marker(k)) for k in range(MOST_COMPONENTS)}) == MOST_COMPONENTS


def test_a_wrong_argument_says_what_is_needed(check):
    with pytest.raises(InputError, match="`compare` returns, not a Fit"):
        report.plot_trace(check.em)
    with pytest.raises(InputError, match="`select` returns"):
        report.plot_selection(check)
    with pytest.raises(InputError, match="the table's names"):
        report.plot_parameters(check, ["sigma"])
    with pytest.raises(InputError, match="eruptions"):
        report.plot_data(check, ["height"])
    with pytest.raises(InputError, match="numbers from 0 to 0"):
        report.plot_modes(check, [1])


def test_the_predictive_check_marks_a_count_that_never_occurred():
    run = compare([0, 1, 2, 3], Poisson(), 1, counts=[20, 30, 0, 20], draws=50, tune=50, chains=2)
    (ax,) = report.plot_predictive(run).axes
    assert [2, 0] in ax.lines[-1].get_xydata().tolist()
