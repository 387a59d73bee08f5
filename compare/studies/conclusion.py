"""What a study found about each truth, in sentences."""

from collections.abc import Iterable

import pandas as pd

from mixcheck.compare.studies.judging import ALIKE, DEPENDS, HOLD, SHORT, UNCLEAR
from mixcheck.report.study_text import percent

NAMES = {"em": "EM", "posterior": "the posterior"}
WHY_NOT = {
    UNCLEAR: "there are too few replicates to tell",
    DEPENDS: "the answer depends on how fitted components are paired with true ones",
}


def conclude(comparison: pd.DataFrame, summary: pd.DataFrame) -> dict[str, list[str]]:
    """For each truth: a statement on each method's intervals, on their errors, and any warnings."""
    conclusion = {}
    for truth, cells in comparison.groupby("truth", sort=False):
        own_summary = summary[summary["truth"] == truth]
        scored, statements = cells[cells["scored"] > 0], []
        if len(failed := cells[cells["scored"] == 0]):
            statements.append(
                f"Every replicate failed at {_sizes(failed)}, so nothing is known there."
            )
        if len(scored):
            statements += [_intervals(scored, own_summary, method) for method in NAMES]
            statements.append(_errors(scored))
        if cells[["em_crossed", "posterior_crossed"]].any(axis=None):
            statements.append(_pairing(cells, own_summary))
        conclusion[str(truth)] = statements
    return conclusion


def _intervals(cells: pd.DataFrame, summary: pd.DataFrame, method: str) -> str:
    judged = cells[f"{method}_intervals"]
    hold, short = cells[judged == HOLD], cells[judged == SHORT]
    whose = f"{NAMES[method]}'s intervals"
    if (judged == UNCLEAR).all():
        return _paragraph([f"{WHY_NOT[UNCLEAR]} whether {whose} hold"])
    if hold.empty:
        sentences = [f"{whose} aren't shown to hold at any n that was tried"]
    elif len(hold) > 1 and hold["n"].tolist() == cells["n"].tail(len(hold)).tolist():
        sentences = [f"{whose} hold from n={hold['n'].min():,} to {hold['n'].max():,}"]
    else:
        sentences = [f"{whose} hold at {_sizes(hold)}"]
    if len(short):
        coverages = _joined(_shortfall(cell, summary, method) for _, cell in short.iterrows())
        sentences.append(f"they fall short at {coverages}")
    return _paragraph(sentences + _open_questions(cells, judged))


def _shortfall(cell: pd.Series, summary: pd.DataFrame, method: str) -> str:
    n, weak = cell["n"], cell[f"{method}_weak_parameter"]
    coverage = f"coverage {percent(cell[f'{method}_coverage'])}"
    if weak:
        own = summary.set_index(["n", "parameter", "method"])["coverage"][n, weak, method]
        coverage += f" overall, and {percent(own)} for {weak}"
    return f"n={n:,} ({coverage})"


def _errors(cells: pd.DataFrame) -> str:
    judged, sentences = cells["errs_less"], []
    if (judged == UNCLEAR).all():
        return _paragraph([f"{WHY_NOT[UNCLEAR]} which method errs less"])
    for method, name in NAMES.items():
        if len(won := cells[judged == method]):
            ratios = won["rmse_ratio"] if method == "posterior" else 1 / won["rmse_ratio"]
            savings = _joined(f"{1 - ratio:.0%}" for ratio in ratios)
            sentences.append(f"{name} errs less at {_sizes(won)}: its RMSE is {savings} lower")
    if len(alike := cells[judged == ALIKE]):
        sentences.append(f"the two methods err alike at {_sizes(alike)}")
    if not sentences:
        sentences.append("neither method is shown to err less")
    return _paragraph(sentences + _open_questions(cells, judged))


def _open_questions(cells: pd.DataFrame, judged: pd.Series) -> list[str]:
    return [
        f"at {_sizes(cells[judged == kind])}, {why}"
        for kind, why in WHY_NOT.items()
        if (judged == kind).any()
    ]


def _pairing(cells: pd.DataFrame, summary: pd.DataFrame) -> str:
    """How often the two pairings differ, and the RMSEs that the other one moves most."""
    counts = _joined(
        f"{crossed:,} of {name}'s {cells['scored'].sum():,} fits"
        for method, name in NAMES.items()
        if (crossed := cells[f"{method}_crossed"].sum())
    )
    change = summary["rmse_by_parameters"] / summary["rmse"]
    moves = []
    if change.min() < 1:
        moves.append(f"lowers {_moved(summary.loc[change.idxmin()])}")
    if change.max() > 1:
        moves.append(f"raises {_moved(summary.loc[change.idxmax()])}")
    sentences = [f"in {counts}, it is in doubt which fitted component stands for which true one"]
    if moves:
        sentences.append(f"pairing them by parameters, and not by rows, {', and '.join(moves)}")
    return _paragraph(sentences)


def _moved(row: pd.Series) -> str:
    return (
        f"{NAMES[row['method']]}'s RMSE of {row['parameter']} at n={row['n']:,} "
        f"from {row['rmse']:.3g} to {row['rmse_by_parameters']:.3g}"
    )


def _sizes(cells: pd.DataFrame) -> str:
    return "n=" + _joined(f"{n:,}" for n in cells["n"])


def _joined(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def _paragraph(sentences: list[str]) -> str:
    return " ".join(f"{sentence[0].upper()}{sentence[1:]}." for sentence in sentences)
