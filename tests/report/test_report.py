"""The HTML page, as text."""

import re
import subprocess
import sys
from dataclasses import replace
from html import unescape

import numpy as np
import pytest
from markupsafe import Markup
from report_runs import NAMES, RUNS, drawings, made, page, section, texts_in, words

from mixcheck.compare import load
from mixcheck.compare.selecting.result import TOO_CLOSE
from mixcheck.data import observe
from mixcheck.em import Gaussian, Poisson, fit
from mixcheck.models.memberships import compare_memberships
from mixcheck.report import plot_prior_sensitivity, render, style
from mixcheck.report.figures.items import column_by_item
from mixcheck.report.figures.predictive import faulted_pair
from mixcheck.report.groups import groups_of
from mixcheck.report.pages.command import command
from mixcheck.report.pages.glossary import with_links
from mixcheck.report.pages.templating import measured, number, share

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("name", RUNS)
def test_every_kind_of_run_gets_a_page_without_warnings(name):
    html = page(name)
    assert len(html.encode()) < 5e6
    assert len(drawings(html)) == len(re.findall(r'<img src="[^"]*" alt="[^"]+">', html)) > 0
    assert html.count("<figure") == html.count("<figcaption>")
    assert not re.search(r"\b(nan|None)\b(?! was)", words(name))


def test_the_answer_comes_first_and_then_the_evidence():
    text = words("faithful")
    parts = [
        "Agree:",
        "The estimate divides the 272 rows into 2 groups",
        made("faithful").reason,
        "Columns used: eruptions, waiting",
        "The estimate against the posterior.",
        "line 245",
        "Convergence.",
        "The search found 1 mode",
        "Traces.",
        "Ranks,",
        "Effective sample size",
        "Energy.",
        "Posterior predictive check.",
        "Influence.",
        "Prior sensitivity",
        "No check finds this model wrong",
        "weight ~ Dirichlet(4)",
        "run = compare('faithful'",
        "Glossary",
    ]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)


@pytest.mark.parametrize("name", ["degenerate", "boundary", "given", "no steps"])
def test_findings_come_before_the_data(name):
    opening = words(name).partition("The data and the fit")[0]
    assert made(name).findings
    for _, message in made(name).findings:
        assert message.partition("`")[0].strip() in opening


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("boundary", "The bootstrap refitted 5 simulated data sets"),
        ("given", "Best EM"),
        ("given", "1,096 rows, given as 10 with counts"),
        ("held", "weights held at 0.5, 0.5"),
        ("single tosses", "too few distinct draws"),
        ("stuck", "too few distinct draws"),
        ("selection", "BIC chooses K=2"),
        ("selection", "Bootstrap p"),
        ("fit", "hasn't been checked against the posterior"),
        ("fit", "All components share one covariance"),
        ("large", "4 of 10 columns"),
        ("large", "The points are a sample"),
        ("large", "24 of the 168 parameters"),
        ("names", "<b>a note"),
        ("classes", "PURPOSE Depends 0.0"),
        ("classes", "79.34 on 22 degrees of freedom"),
        ("classes", "probability[1, UNDERSTA, Fair/Poor]"),
        ("levels", "<script>alert(1)</script> <script>alert(1)</script> 0."),
        ("many items", "There is no G²"),
        ("mixed", "Gaussian, full covariance, for x0, x1; Categorical, for x2, x3;"),
    ],
)
def test_the_page_says_what_is_special(name, said):
    assert said in words(name)


def test_the_groups_are_given_with_their_intervals():
    run, text = made("faithful"), section("faithful", "groups")
    size, mean = (run.table.loc[name] for name in ("weight[1]", "mean[1, waiting]"))
    assert f"{size.em:.0%} of the rows ({size.lower:.0%} to {size.upper:.0%}): about 175" in text
    assert f"waiting: {mean.em:.2f} ({mean.lower:.2f} to {mean.upper:.2f}), the higher" in text


def test_a_fit_has_intervals_from_its_standard_errors():
    value, error = made("fit").summary().loc["weight[0]"]
    interval = f"({value - 1.96 * error:.0%} to {value + 1.96 * error:.0%})"
    assert interval in section("fit", "groups")
    assert "(no interval)" in section("no steps", "groups")
    assert "(held, and not estimated)" in section("held", "groups")


def test_a_group_is_marked_by_what_sets_it_apart():
    values = np.random.default_rng(0).normal(size=(600, 6)) * [1, 1000, 1, 1, 1, 1]
    values[:200, 4] += 8
    values[200:400, 2] -= 8
    em = fit(values, Gaussian("tied"), 3)
    groups = groups_of(em)
    for row, expected in ((0, ("x4", "highest")), (200, ("x2", "lowest"))):
        first = groups[em.labels[row]].marks[0]
        assert (first.trait.column, first.standing) == expected


def test_cut_points_are_on_the_page_and_in_its_figure():
    (cut,) = made("waiting").cut_points.cuts
    said = f"Cut at {cut.em:.1f} (95% interval {cut.lower:.1f} to {cut.upper:.1f})"
    assert said in section("waiting", "cuts")
    assert "cut point" in texts_in("waiting", "figure-data")
    assert "Group 0 has no cut point" in section("no cut", "cuts")
    assert "Days of 18 is likeliest from group 0" in section("one population", "cuts")
    assert "of the posterior's draws, and the interval is of those" in section("modes", "cuts")
    assert "the median of the rows" in section("exposure", "cuts")
    assert 'id="cuts"' not in page("faithful")


@pytest.mark.parametrize("name", RUNS)
def test_links_lead_somewhere_and_each_finding_has_one(name):
    html = page(name)
    anchors = re.findall(r' id="([^"]+)"', html)
    assert len(anchors) == len(set(anchors))
    assert set(re.findall(r'href="#([^"]*)"', html)) <= set(anchors)
    for code, _ in made(name).findings:
        entry = html.split(f'id="finding-{code}"')[1].partition("</li>")[0]
        assert re.search(r'href="#(figure|table)-', entry)


def test_every_rival_optimum_is_drawn():
    optima = made("rival optima").optima
    rivals = optima.index[optima["accepted"] & ~optima["is_estimate"]]
    titles = set(texts_in("rival optima", "figure-rival-optima"))
    assert len(rivals) > 10
    assert {"The estimate", *(f"Optimum {number}" for number in rivals)} <= titles


def test_every_mode_is_drawn_and_none_is_named_like_an_optimum():
    assert {"Mode A", "Mode B", "Mode C"} <= set(texts_in("modes", "figure-modes"))
    assert "isn't a hump" in section("modes", "modes")
    assert words("modes").count("(the estimate)") == 1


@pytest.mark.parametrize(
    "name", ["misfit", "one population", "skewed", "transformed", "more classes"]
)
def test_a_misfit_is_drawn_beside_the_very_model_that_won(name):
    rivals = made(name).rivals
    (winner,) = rivals[rivals["wins"]].itertuples()
    titles = " ".join(texts_in(name, "figure-better"))
    assert f"BIC {made(name).em.bic:,.1f}" in titles and f"BIC {winner.bic:,.1f}" in titles
    assert "The model doesn't suit these data" in section(name, "conclusion")


def test_a_faulted_correlation_is_drawn():
    assert {"x0", "x2"} <= set(texts_in("correlated", "figure-correlation"))
    assert "See the two columns together." in section("correlated", "findings")


def test_a_column_that_depends_on_an_item_is_drawn_by_its_answers():
    run = made("shifted")
    assert "the median of a class's rows" in section("shifted", "figure-correlation")
    (ax,) = column_by_item(run, *faulted_pair(run)).axes
    answers, values = run.em.data.values.T
    medians = [line.get_xdata()[0] for line in ax.lines if line.get_marker() == "o"]
    assert medians == pytest.approx([np.median(values[answers == level]) for level in (0, 1)])


def test_a_sound_fit_gets_no_figure_of_alternatives():
    assert not re.search('id="figure-(better|modes|rival-optima)"', page("faithful"))


def test_an_outside_estimate_is_not_called_em():
    assert "Optimum 0" in texts_in("given", "figure-rival-optima")
    in_figures = [text for svg in drawings(page("given")) for text in svg.itertext()]
    assert "given fit" in in_figures
    assert not [text for text in in_figures if re.search(r"\bEM\b", text)]
    assert "EM's" not in words("given")


@pytest.mark.parametrize("name", ["faithful", "modes", "classes", "selection", "fit"])
@pytest.mark.parametrize("term", ["posterior", "BIC", "log-likelihood", "SE", "optimum", "EM"])
def test_a_term_is_linked_where_it_first_appears(name, term):
    prose = re.sub(r"<(h\d)\b.*?</\1>|<img[^>]*>", "", page(name).partition("<main>")[2])
    first = re.search(rf">[^<]*\b{term}\b", prose)
    key = {"log-likelihood": "likelihood"}.get(term, term.lower())
    assert f'href="#term-{key}"' in prose[: first.start()]


def test_the_glossary_has_only_the_pages_terms():
    assert "R-hat" in section("faithful", "glossary")
    assert "R-hat" not in section("fit", "glossary")


def test_the_users_words_are_not_taken_for_terms():
    html = Markup("<p>{} <bdi>mass</bdi> <code>chain</code> a mode, a mode</p>").format(
        "The fit's 'prior' and mean[0, energy]"
    )
    assert re.findall(r"#term-(\w+)", with_links(html)) == ["mode"]


def test_a_cut_table_of_doubtful_rows_says_so():
    in_doubt = made("gaps").memberships["n_doubtful"]
    assert f"only 20 of the {in_doubt} rows in doubt" in section("gaps", "doubt")
    counted = made("given").memberships  # a few lines, each of many rows
    assert len(counted["doubtful"]) < counted["n_doubtful"]
    assert f"all {counted['n_doubtful']:,} such rows" in section("given", "doubt")


def test_equal_rows_in_doubt_are_listed_once_with_their_count():
    data = observe(
        [[1.0, np.nan], [2, 0], [1, np.nan], [3, 0], [1, np.nan]], counts=[1, 1, 2, 1, 4]
    )
    chances = np.array([[0.6, 0.4], [0.7, 0.3], [0.6, 0.4], [0.9, 0.1], [0.6, 0.4]])
    rows = compare_memberships(data, chances, chances)
    assert [(row["row"], row["count"]) for row in rows["doubtful"]] == [(0, 7), (1, 1)]
    assert rows["n_doubtful"] == 8


def test_the_caption_quotes_the_shift_that_the_figure_shows():
    run = made("modes")
    figure = plot_prior_sensitivity(run)
    black = [line for ax in figure.axes for line in ax.lines if line.get_color() == style.INK]
    drawn = max(abs(line.get_ydata()[-1]) for line in black)
    assert f"by {drawn:.2f} SDs" in section("modes", "figure-prior")
    # The table's is for a step of 1 in the power, and the figure's for one of a quarter.
    assert drawn == pytest.approx(run.posterior["max_prior_shift"] / 4, rel=0.4)


OF_NUTS = "[Dd]iverge|[Ee]nergy|BFMI|NUTS|acceptance|[Tt]uning"


def test_the_page_claims_nothing_of_draws_made_elsewhere():
    text = section("own draws", "sampler") + section("own draws", "model")
    assert "Traces" in text
    assert not re.search(OF_NUTS, text)


@pytest.mark.parametrize("name", ["modes", "rival optima"])
def test_the_gibbs_sampler_is_described_in_its_own_terms(name):
    assert f"{made(name).posterior['sweeps']} sweeps apart" in section(name, "model")
    assert "Gibbs sampler, sweep" in section(name, "glossary")
    assert not re.search(OF_NUTS, words(name))


def test_nuts_is_described_in_its_own_terms():
    assert "No draw diverged" in section("faithful", "sampler")
    assert "target acceptance 0.85" in section("faithful", "model")
    assert not re.search("Gibbs|sweep", words("faithful"))


def test_the_glossary_draws_the_line_of_too_close_where_the_code_does():
    assert f"Less than {TOO_CLOSE:g} behind" in section("families", "glossary")


def test_a_smaller_model_that_scores_better_is_explained():
    assert made("iris").rivals["bic"].min() < made("iris").em.bic
    assert "beyond chance" in section("iris", "rivals")
    assert "beyond chance" not in section("faithful", "rivals")


def test_rivals_of_an_outside_estimate_are_held_against_our_best_fit():
    best, rival = fit("deaths", Poisson(), 2), made("given").rivals.iloc[0]
    assert f"with BIC {best.bic:,.1f}" in section("given", "rivals")
    assert number(rival.bic - best.bic, "+.1f") in section("given", "rivals")


def test_groups_whose_intervals_overlap_are_not_ranked():
    low, high = (group.marks[0] for group in groups_of(made("litters")))
    assert low.amount.value < high.amount.lower < low.amount.upper
    assert low.standing == high.standing == ""


def test_traces_have_a_key():
    assert {"component 0", "component 1"} <= set(texts_in("faithful", "figure-traces"))
    assert "component 1, 9" in texts_in("many components", "figure-traces")
    assert "divergence" in texts_in("stuck", "figure-traces")


def test_names_stay_text_in_figures_without_a_font_for_them(monkeypatch):
    monkeypatch.setattr(style, "_fonts", lambda: ["DejaVu Sans"])
    scatter = drawings(render(made("names").em))[0]
    assert NAMES[1] in scatter.itertext()


@pytest.mark.parametrize(
    "name", ["held", "given", "boundary", "selection", "fit", "classes", "mixed", "exposure"]
)
def test_the_python_call_makes_the_run_again(name, tmp_path, monkeypatch):
    run, space = made(name), {}
    monkeypatch.chdir(run.save(tmp_path / "run", **({} if name == "fit" else {"report": False})))
    exec(command(run), space)
    again = space["run"].to_dict()
    assert again["em"]["log_likelihood"] == pytest.approx(run.to_dict()["em"]["log_likelihood"])
    assert again.get("posterior") == run.to_dict().get("posterior")


@pytest.mark.parametrize("name", ["faithful", "modes", "rival optima", "litters", "chosen"])
def test_the_python_call_gives_the_same_draws_whichever_try_made_them(name, tmp_path, monkeypatch):
    run, space = made(name), {}
    monkeypatch.chdir(run.save(tmp_path / "run", report=False))
    exec(command(run), space)
    assert space["run"].idata["posterior"].equals(run.idata["posterior"])
    assert bool(space["run"].selection) == bool(run.selection)


def test_a_command_line_is_shown_as_typed():
    typed = "mixcheck fit '<a>.csv' -k 3"
    assert typed in unescape(render(replace(made("no steps"), command=typed)))


def test_a_loaded_run_gets_the_same_page(tmp_path):
    folder = made("held").save(tmp_path / "run", report=False)
    pictures = re.compile('base64,[^"]*')  # parameters come back from JSON a last digit off
    assert pictures.sub("", render(load(folder))) == pictures.sub("", page("held"))


def test_a_released_run_gets_cut_points_and_no_credit_for_checks_that_it_never_had():
    assert "Cut at" in section("format 1", "cuts")
    assert "records no other model" in section("format 1", "conclusion")


def test_fewer_components_are_drawn_for_a_run_that_recorded_no_rivals():
    run = made("litters")
    assert 'id="figure-better"' in render(replace(run, rivals=run.rivals.head(0)))


def test_the_heavy_libraries_load_only_when_needed(tmp_path):
    script = """
import sys
import mixcheck.report, mixcheck.report.terminal
assert not {"matplotlib", "arviz", "arviz_plots", "jinja2"} & set(sys.modules)
from mixcheck.compare import load
mixcheck.report.render(load(sys.argv[1]))
assert not {"pymc", "pytensor", "nutpie"} & set(sys.modules)
import matplotlib
assert matplotlib.get_backend(auto_select=False) is None
"""
    folder = made("held").save(tmp_path / "run", report=False)
    done = subprocess.run([sys.executable, "-c", script, folder], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("value", "spread", "text"),
    [
        (60000.0341, 0.09, "60,000.034"),
        (-0.35588, 0.29, "−0.36"),
        (4816031.0, 8e5, "4.82e6"),
        (4.02776e-5, 6e-7, "4.028e−5"),
        (0.123456, np.nan, "0.12346"),
        (np.nan, 1.0, "–"),
    ],
)
def test_values_get_the_digits_that_their_spread_deserves(value, spread, text):
    assert measured(value, spread) == text


def test_a_share_is_not_rounded_to_all_or_nothing():
    assert [share(x) for x in (0, 1e-4, 0.9999, 1)] == ["0.0%", "<0.1%", ">99.9%", "100.0%"]
