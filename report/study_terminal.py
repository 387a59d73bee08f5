"""A study in the terminal: a line for each truth and n, and then the conclusion."""

from collections.abc import Mapping
from importlib.metadata import version
from textwrap import wrap
from typing import Any

from mixcheck.report.study_text import (
    Concluded,
    heading,
    percent,
    ratio,
    ratio_interval,
    share_interval,
)
from mixcheck.report.terminal import VERDICT_STYLES, say, show_rows

HEADINGS = ("truth", "n", "EM's coverage", "posterior's", "RMSE ratio", "agree")
LINE_LENGTH = 100
MOST_ERRORS = 3


def show_study(study: Concluded) -> None:
    spec = study.spec
    each = f"{spec.replicates:,} for each truth and n"
    say((spec.name, "bold"), f": {spec.record['family']} mixtures. Replicates: {each}.")
    if study.made_by != version("mixcheck"):
        say(f"They were run by mixcheck {study.made_by}.")
    cells = study.comparison.merge(study.verdicts).to_dict("records")
    show_rows(HEADINGS, map(_line, cells))
    _paragraph(_terms(study))
    say()
    _show_outcomes(study)
    for truth, statements in study.conclusion.items():
        say()
        say((heading("Conclusion", truth), "bold"))
        for statement in statements:
            _paragraph(statement, first="- ", others="  ")
    say()


def _line(cell: Mapping[str, Any]) -> list[str]:
    def share(name: str) -> str:
        return f"{percent(cell[name])} {share_interval(cell, name)}".strip()

    return [
        cell["truth"],
        f"{cell['n']:,}",
        share("em_coverage"),
        share("posterior_coverage"),
        f"{ratio(cell)} {ratio_interval(cell)}".strip(),
        share("agree"),
    ]


def _terms(study: Concluded) -> str:
    rules = study.rules
    return (
        "A replicate is a data set of n rows, simulated from a truth. Coverage is the share of a "
        f"method's {rules.promised:.0%} intervals that held the truth. Allowing for chance, they "
        f"hold from {rules.enough:.0%}, and fall short under that, even for one parameter. RMSE is "
        "an estimate's typical error, and the ratio is the posterior's over EM's. Agree is the "
        "share of EM's fits that the posterior vouched for. A degenerate fit has a collapsed or "
        f"nearly empty component. Brackets hold {rules.confidence:.0%} Monte Carlo intervals: how "
        "far endless replicates might move a figure. The report explains the rest."
    )


def _show_outcomes(study: Concluded) -> None:
    say(study.headline)
    verdicts = study.verdicts
    counts = {name: (verdicts[name] * verdicts["replicates"]).sum() for name in VERDICT_STYLES}
    if found := [f"{count:,.0f} {name}" for name, count in counts.items() if count]:
        say(f"Verdicts: {', '.join(found)}.")
    failed = study.results[study.results["status"] == "failed"]
    errors = failed.drop_duplicates(["truth", "n", "replicate"])["error"].value_counts()
    for error, count in errors.head(MOST_ERRORS).items():
        say(f"{count:,} failed with {error}")
    if len(errors) > MOST_ERRORS:
        say("The other errors are in results.csv.")


def _paragraph(text: str, first: str = "", others: str = "") -> None:
    for line in wrap(text, LINE_LENGTH, initial_indent=first, subsequent_indent=others):
        say(line)
