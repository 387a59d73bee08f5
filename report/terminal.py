"""Results in the terminal. Users' text is never read as markup or as a control sequence."""

import math
from collections.abc import Iterable
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from mixcheck.data.names import counted, first_few
from mixcheck.report.groups import WEIGHT, Trait, telling_traits
from mixcheck.report.runs import divergences_of, estimate_name, is_gibbs, leading_rows, rows_of

if TYPE_CHECKING:
    import pandas as pd

    from mixcheck.em import Finding, Fit, Recovery
    from mixcheck.em.inference.cut_points import Cut
    from mixcheck.report.runs import Compared, Selected

BETTER_BIC = 0.01  # the least gain that the printed digits show
VERDICT_STYLES = {
    "agree": "bold green",
    "disagree": "bold red",
    "misfit": "bold magenta",
    "inconclusive": "bold yellow",
}
MOST_OPTIMA, MOST_DOUBTFUL, MOST_PAIRS, MOST_RIVALS = 6, 5, 3, 3
MOST_COLUMNS, MOST_MODES, MOST_CUTS = 15, 6, 4
MOST_ROWS, FEWER_ROWS = 20, 12  # of a table: one longer than the first is cut to the second
MOST_TRAITS, MOST_FURTHEST = 3, 3  # rows, in place of a comparison's long table
UNLIMITED = 10_000  # letters a line
MOST_WITH_ERRORS = 4  # components abreast
COMPARED_COLUMNS = ["em", "em_se", "bootstrap_se", "best_em", "map", "mean", "sd", "lower", "upper"]
COMPARED_COLUMNS += ["z", "r_hat", "ess_bulk"]
LESSER_COLUMNS = ["em_se", "map", "sd", "ess_bulk"]
HEADINGS = {"em": "EM", "em_se": "SE", "map": "MAP", "sd": "SD", "lower": "2.5%", "upper": "97.5%"}
HEADINGS |= {"r_hat": "R-hat", "ess_bulk": "ESS", "bootstrap_se": "boot SE", "best_em": "best EM"}
HEADINGS |= {"pymc": "PyMC", "mcse": "MC error", "g_squared": "G²"}
FORMATS = {"z": "+.2f", "r_hat": ".3f", "ess_bulk": ",.0f", "em_se": ".3g", "sd": ".3g"}
FORMATS |= dict.fromkeys(["log_likelihood", "aic", "bic", "icl", "elpd_loo", "g_squared"], ",.2f")
FORMATS |= {"entropy": ".3f", "behind": "z,.1f"}


def printable(text: object) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def say(*parts: str | tuple[str, str], stderr: bool = False) -> None:
    """One line, of plain parts and (text, style) pairs."""
    safe = [printable(p) if isinstance(p, str) else (printable(p[0]), p[1]) for p in parts]
    Console(stderr=stderr, soft_wrap=True).print(Text.assemble(*safe))


def _cell(value: Any, column: str) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return "–" if math.isnan(value) else format(value, FORMATS.get(column, ".5g"))
    return printable(value)


def _table(columns: Iterable[str], rows: Iterable[Iterable[Any]]) -> Table:
    names, table = list(columns), Table(box=None, pad_edge=False, padding=(0, 1))
    for place, name in enumerate(names):
        heading = Text(HEADINGS.get(name, printable(name)))
        table.add_column(heading, justify="right" if place else "left", no_wrap=True)
    for row in rows:
        table.add_row(*(Text(_cell(value, name)) for value, name in zip(row, names, strict=True)))
    return table


def show_rows(columns: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    """A table that is never cut short: on a narrow terminal its lines run on."""
    Console(width=UNLIMITED).print("", _table(columns, rows), "", sep="\n")


def show_frame(frame: "pd.DataFrame") -> None:
    flat = frame.reset_index().to_dict("split")
    show_rows(flat["columns"], flat["data"])


def _would_wrap(frame: "pd.DataFrame") -> bool:
    """In the user's window. A file or a pipe has none."""
    window, flat = Console(), frame.reset_index().to_dict("split")
    width = Console(width=UNLIMITED).measure(_table(flat["columns"], flat["data"])).maximum
    return window.is_terminal and width > window.width


def _show_data(em: "Fit", with_k: bool = True) -> None:
    data, k = em.data, f", K={em.k}" if with_k else ""
    model = em.family.title if len(data.columns) <= MOST_COLUMNS else em.family.label
    say((data.source or "data", "bold"), f": {model} mixture{k}, {data.n_obs:,} rows")
    say(f"Columns used: {first_few(data.columns, MOST_COLUMNS)}.")
    for sentence in data.remarks:
        say(sentence)


def _show_likelihood(em: "Fit", label: str) -> None:
    steps = f" after {counted(em.iterations, 'step')}" if em.iterations else ""
    state = "converged" if em.converged else "not converged"
    say(f"{label}: log-likelihood {em.log_likelihood:,.4f}, BIC {em.bic:,.2f}, {state}{steps}")


def _show_findings(findings: Iterable["Finding"]) -> None:
    for code, message in findings:
        say((code, "yellow"), f": {message}")


def _show_optima(em: "Fit", accepted: Iterable[bool] = ()) -> None:
    marks, listed = list(accepted) or [False] * len(em.optima), []
    for optimum, passes in zip(em.optima[:MOST_OPTIMA], marks, strict=False):
        notes = [str(optimum.starts)]
        if optimum.degenerate:
            notes.append("degenerate")
        if passes:
            notes.append("accepted")
        listed.append(f"{optimum.log_likelihood:,.2f} ({', '.join(notes)})")
    more = f" and {len(em.optima) - MOST_OPTIMA} more" if len(em.optima) > MOST_OPTIMA else ""
    say(f"EM's optima (starts): {', '.join(listed)}{more}")


def _show_rivals(check: "Compared") -> None:
    listed = [
        f"{row['model']}{', transformed' if row['transforms'] else ''}, K={row['k']}: "
        f"{row['bic']:,.2f}"
        for row in rows_of(check.rivals.head(MOST_RIVALS))
    ]
    if listed:
        say(f"BIC of the best rivals: {'; '.join(listed)}")


def _is_of_items(em: "Fit") -> np.ndarray:
    """Which rows of the table the profiles show."""
    marks = {name: np.zeros(values.shape, bool) for name, values in em.parameters.items()}
    for of_one_item in em.family.level_probabilities(marks).values():
        of_one_item[:] = True
    return em.mixture.flatten(marks)


def _show_profiles(em: "Fit", with_errors: bool) -> None:
    if not em.data.levels:
        return
    cells = em.profiles().map("{:.3f}".format)
    if with_errors:
        cells += em.profiles(errors=True).map(lambda e: "" if math.isnan(e) else f" ± {e:.3f}")
    cells = cells.map(f"{{:<{cells.map(len).max(axis=None)}}}".format)
    say(f"Each answer's probability in each class{', ± its SE' if with_errors else ''}:")
    show_frame(cells.add_prefix("class "))


def _show_classes(em: "Fit") -> None:
    if (classes := em.latent_classes) is None:
        return
    sizes = ", ".join(f"{size:,.1f}" for size in classes.sizes)
    say(f"Class sizes: {sizes} rows. Entropy: {classes.entropy:.3f}")
    if classes.g_squared is None:
        say("G²: none, as it needs a well-filled table of complete answers")
    else:
        test = "no p-value, as the table is sparse or saturated"
        if classes.p_value is not None:
            test = f"p = {classes.p_value:.2g}"
        say(f"G²: {classes.g_squared:,.3f} on {classes.df:,} df, {test}")
    if worst := classes.pairs[:MOST_PAIRS]:
        each = (f"{p.first} and {p.second}, χ² {p.chi_squared:,.1f} on {p.df} df" for p in worst)
        say(f"Most dependent within classes: {'; '.join(each)}")


def _show_parameters(em: "Fit") -> None:
    columns = {"parameter": em.mixture.names, "em": em.mixture.flatten(em.parameters).tolist()}
    if em.errors_are_cheap:
        columns["em_se"] = em.mixture.flatten(em.standard_errors).tolist()
    rows = zip(*columns.values(), strict=True)
    show_rows(columns, compress(rows, ~_is_of_items(em)))
    _show_profiles(em, with_errors=em.errors_are_cheap)


def _show_traits(em: "Fit", traits: list[Trait], with_errors: bool) -> None:
    """A column for each component."""

    def row(trait: Trait) -> list[str]:
        cells = [f"{value:.4g}" for value in trait.values(em)]
        if with_errors:
            errors = [
                "" if math.isnan(e) else f" ± {e:.2g}" for e in trait.pick(em.standard_errors)
            ]
            cells = [cell + error for cell, error in zip(cells, errors, strict=True)]
        answer = "" if trait.level is None else f" is {trait.level}"
        return [f"{trait.words} {trait.column}{answer}", *cells]

    show_rows(["component", *map(str, range(em.k))], map(row, traits))


def _show_digest(em: "Fit") -> None:
    """In place of too many parameters."""
    with_errors = em.errors_are_cheap and em.k <= MOST_WITH_ERRORS
    say(
        f"Of {len(em.mixture.names):,} parameters, those that tell the components apart best"
        f"{', ± their SEs' if with_errors else ''}. The run has them all."
    )
    _show_traits(em, [WEIGHT, *telling_traits(em)][:FEWER_ROWS], with_errors)


def show_fit(em: "Fit") -> None:
    _show_data(em)
    _show_likelihood(em, "EM")
    n_rows = (~_is_of_items(em)).sum() + sum(map(len, em.data.levels.values()))
    if n_rows <= MOST_ROWS:
        _show_parameters(em)
    else:
        _show_digest(em)
    _show_classes(em)
    _show_optima(em)
    _show_findings(em.findings)


def _show_cut_points(check: "Compared") -> None:
    if (found := check.cut_points) is None:
        return
    listed = [
        f"{cut.below} to {cut.above} at {cut.em:.5g} ({_interval_of(cut)})"
        for cut in found.cuts
        if not math.isnan(cut.em)
    ]
    given = "".join(f", at {role} {amount:g}" for role, amount in found.given.items())
    cuts = first_few(listed, MOST_CUTS, "; ") or "none in the range of the data"
    say(f"Cut points{given}: {cuts}")


def _interval_of(cut: "Cut") -> str:
    if not cut.share_of_draws:
        return "no draw has it"
    interval = f"95%: {cut.lower:.5g} to {cut.upper:.5g}"
    if cut.share_of_draws == 1:
        return interval
    return f"{interval}, in {math.floor(100 * cut.share_of_draws)}% of draws"


def _show_table(check: "Compared") -> None:
    """A long one has long names too, so it loses columns as well as rows."""
    em = check.em
    table = check.table.filter(COMPARED_COLUMNS).rename(columns={"em": estimate_name(check)})
    is_long = len(table) > MOST_ROWS
    if is_long:
        if em.k > 1:
            _show_traits(em, telling_traits(em)[:MOST_TRAITS], with_errors=False)
        say(f"Of {len(table):,} parameters, the weights and the largest |z|. The run has them all.")
        table = leading_rows(table, em, min(em.k + MOST_FURTHEST, MOST_ROWS))
    show_frame(table.drop(columns=LESSER_COLUMNS) if is_long or _would_wrap(table) else table)


def _show_sampler(check: "Compared") -> None:
    health, divergences = check.posterior, divergences_of(check)
    name = f"{health['sampler']}, Gibbs" if is_gibbs(check) else health["sampler"]
    say(
        f"Sampler ({name}): {health['chains']} × {health['draws']:,} draws, R-hat "
        f"{health['max_r_hat_before']:.3f} before relabelling and {health['max_r_hat']:.3f} "
        f"after, ESS from {health['min_ess_bulk']:,.0f}",
        "" if divergences is None else f", {counted(divergences, 'divergence')}",
    )
    if health["max_prior_shift"] is not None:
        say(f"Prior: doubling it would move means by up to {health['max_prior_shift']:.2f} SDs")


def _show_modes(check: "Compared") -> None:
    if len(check.modes) == 1 or check.modes["mass"].isna().any():
        return
    masses = zip(check.modes["mass"], check.modes["sampled"], strict=True)
    listed = [f"{mass:.2g}" if sampled else f"{mass:.2g} (left out)" for mass, sampled in masses]
    say(f"Posterior modes, by mass: {first_few(listed, MOST_MODES)}")


def _show_doubt(check: "Compared") -> None:
    rows = check.memberships
    doubtful = [row["row"] for row in rows["doubtful"][:MOST_DOUBTFUL]]
    worst = f", above all {check.em.data.where(doubtful)}" if doubtful else ""
    say(f"Rows: {rows['same_label']:.1%} labelled alike; {rows['n_doubtful']:,} in doubt{worst}")


def show_comparison(check: "Compared") -> None:
    _show_data(check.em)
    if check.selection:
        _show_outcome(check.selection)
        if check.em.bic < check.selection.best.bic - BETTER_BIC:
            say("The check then found a better optimum of that model.")
    _show_likelihood(check.em, "Given estimate" if check.given else "EM")
    _show_table(check)
    _show_cut_points(check)
    _show_classes(check.em)
    _show_sampler(check)
    _show_optima(check.em, check.optima["accepted"].tolist())
    _show_modes(check)
    _show_rivals(check)
    for sentence in check.posterior["unknowns"]:
        say(sentence)
    _show_doubt(check)
    say()
    _show_findings(check.findings)
    say("Verdict: ", (check.verdict, VERDICT_STYLES[check.verdict]), f". {check.reason}")


def show_samplers(name: str, table: "pd.DataFrame", pymc_verdict: str) -> None:
    """What `compare_samplers` returns."""
    say(
        (name, "bold"), ": posterior means by the fast sampler, and by pm.sample on the PyMC model:"
    )
    show_frame(table)
    outcome = "match within" if table["matches"].all() else "differ by more than"
    say(f"The two samplers {outcome} Monte Carlo error. With PyMC's draws: {pymc_verdict}.")
    say()


def _show_criteria(selection: "Selected") -> None:
    """A row for each K. Of several families, one for each, with its BIC at each K."""
    table, behind = selection.table, selection.behind
    if len(selection.families) > 1:
        say()
        say("BIC above the best. A dash marks a degenerate fit, or too few rows:")
        grid = behind.unstack(sort=False)
        table = grid.map(lambda bic: _cell(bic, "behind")).add_prefix("K=")
        behind = grid.min(axis=1)
    if len(table) > MOST_ROWS:
        say(f"The best {FEWER_ROWS} of {len(table)} rows. The run has them all.")
        table = table[behind.rank(method="first") <= FEWER_ROWS]
    show_frame(table)


def _show_outcome(selection: "Selected") -> None:
    _show_findings(selection.findings)
    for sentence in selection.remarks:
        say(sentence)
    say("BIC chooses ", (selection.chosen, "bold"), f", with BIC {selection.best.bic:,.2f}.")


def show_selection(selection: "Selected") -> None:
    _show_data(selection.best, with_k=False)
    _show_criteria(selection)
    _show_outcome(selection)


def show_recovery(recovery: "Recovery") -> None:
    """For parameters that have one number a component."""
    columns: dict[str, Any] = {"component": range(len(recovery.order))}
    for name in reversed(recovery.truth):
        columns[f"true {name}"] = recovery.truth[name].tolist()
        columns[f"EM's {name}"] = recovery.estimate[name].tolist()
    show_rows(columns, zip(*columns.values(), strict=True))
    say(f"{recovery.right_share:.1%} of the rows were given the component that made them.")
