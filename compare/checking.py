"""`compare`: fit, sample, relabel, and judge."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from mixcheck.compare.comparison import Comparison
from mixcheck.compare.estimates import read_estimate
from mixcheck.compare.findings import Case
from mixcheck.compare.judge import Judge
from mixcheck.compare.reference import Reference
from mixcheck.compare.verdict import decide
from mixcheck.em import Family, Fit, Mixture
from mixcheck.em import bootstrap as run_bootstrap
from mixcheck.em.mixture import whole_number
from mixcheck.models import prior_for
from mixcheck.models.posterior import Posterior
from mixcheck.models.priors import PriorLike

if TYPE_CHECKING:
    import pandas as pd


def compare(
    X: Any,
    family: Family,
    k: int,
    *,
    estimate: Any = None,
    prior: PriorLike = None,
    held_weights: ArrayLike | None = None,
    bootstrap: int = 0,
    draws: int | None = None,
    tune: int | None = None,
    chains: int | None = None,
    target_accept: float | None = None,
    effort: float = 1,
    seed: int = 0,
    **reading: Any,
) -> Comparison:
    """Check a mixture fit against the posterior: our own, or an `estimate` made elsewhere.

    `estimate` is a `Fit`, a fitted scikit-learn GaussianMixture, a dict of parameters or a JSON
    file. `bootstrap` is a number of parametric replicates. Unless `draws` is given, an unhealthy
    sampler draws more by itself. `effort` multiplies the budget of the searches for the best
    optimum and for the posterior's modes.
    """
    mixture = Mixture.of(X, family, k, held_weights, **reading)
    given = None if estimate is None else read_estimate(estimate, mixture)
    if whole_number("bootstrap", bootstrap, 0):
        whole_number("bootstrap", bootstrap, 2)
    settings: dict[str, Any] = {
        "draws": draws,
        "tune": tune,
        "chains": chains,
        "target_accept": target_accept,
    }
    posterior = Posterior(mixture, prior_for(family, prior), seed, effort)
    judge = Judge.of(posterior, **{n: v for n, v in settings.items() if v is not None})
    return check(judge, given, bootstrap)


def check(judge: Judge, given: Fit | None = None, bootstrap: int = 0) -> Comparison:
    """Check what `read_estimate` returned, or else our own fit."""
    em = judge.own
    if given is not None:
        judge = judge.informed_by(given)
        own = judge.own
        em = replace(
            given, optima=own.optima, seed=own.seed, settled=own.settled, effort=own.effort
        )
    reference = judge.reference
    case = Case(em.reordered(reference.order_for(em.table)), judge)
    em = case.estimate if given is None else replace(case.estimate, converged=case.converged)
    findings = case.findings(errors_of=em)
    verdict, reason = decide(case, findings)
    table, replicates = _table(case, em, given is not None), None
    if bootstrap:
        refits = run_bootstrap(em, bootstrap, em.seed)
        table["bootstrap_se"] = refits.standard_errors
        table["bootstrap_lower"], table["bootstrap_upper"] = refits.interval
        replicates = {"replicates": bootstrap, "failed": refits.failed}
    return Comparison(
        verdict=verdict,
        reason=reason,
        findings=findings,
        table=table,
        em=em,
        given=given is not None,
        idata=reference.idata,
        prior=reference.posterior.prior,
        posterior=_sampler(reference),
        optima=_optima(case),
        modes=_modes(case),
        bootstrap=replicates,
    )


def _frame(columns: dict[str, Any], name: str, index: list[str] | None = None) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(columns, index=index).rename_axis(name)


def _table(case: Case, em: Fit, given: bool) -> "pd.DataFrame":
    reference, mixture, summary = case.reference, case.estimate.mixture, case.reference.summary
    columns = {
        "em": case.standing.values,
        "em_se": mixture.flatten(em.standard_errors),
        **({"best_em": case.best.values} if given else {}),
        "map": reference.values(reference.map_table),
        **{name: summary[name] for name in ("mean", "sd", "lower", "upper")},
        "z": case.standing.z,
        "r_hat_before": reference.r_hat_before,
        **{name: summary[name] for name in ("r_hat", "ess_bulk", "ess_tail", "prior_shift")},
    }
    return _frame(columns, "parameter", mixture.names)


def _sampler(reference: Reference) -> dict[str, Any]:
    return {
        **reference.health._asdict(),
        "max_r_hat_before": float(reference.r_hat_before.max()),
        "healthy": not reference.health.faults,
        "max_prior_shift": float(abs(reference.summary["prior_shift"]).max()),
        "settled": reference.posterior.survey.settled,
        "rounds": reference.rounds,
        **reference.draws.settings,
    }


def _optima(case: Case) -> "pd.DataFrame":
    optima, names = case.own.optima, ("log_likelihood", "starts", "converged", "degenerate")
    columns = {name: [getattr(optimum, name) for optimum in optima] for name in names}
    columns["rows_moved"] = [case.standing.rows_moved(optimum.table) for optimum in optima]
    columns["is_estimate"] = np.arange(len(optima)) == case.optimum
    columns["accepted"] = [
        not optimum.degenerate and standing.accepted
        for optimum, standing in zip(optima, case.optima, strict=True)
    ]
    return _frame(columns, "optimum")


def _modes(case: Case) -> "pd.DataFrame":
    reference, modes = case.reference, case.reference.posterior.modes
    numbers = np.arange(len(modes))
    columns = {
        "mass": reference.masses,
        "laplace_mass": [mode.laplace_mass for mode in modes],
        "sampled": numbers < len(reference.draws.masses),
        "holds_estimate": numbers == case.standing.mode,
    }
    return _frame(columns, "mode")
