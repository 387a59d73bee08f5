"""Other models of the same data: with fewer components than the fit, and with more."""

from collections.abc import Iterator

import numpy as np

from mixcheck.em import Finding, Fit
from mixcheck.em.fitting import rough_fit
from mixcheck.em.mixture import MOST_COMPONENTS

MOST_ADDED = 2  # components
# A larger model shows a misfit if it wins by this much BIC, and gains this much log-likelihood a
# row. The second is there because, given enough rows, any model loses.
DECISIVE, LEAST_GAIN_A_ROW = 10.0, 0.001


def smaller_model(own: Fit) -> Fit | None:
    """The fit with fewer components that BIC likes best, if it likes one as much as this."""
    if own.mixture.held_weights is not None:
        return None
    best, fewest = own, own.mixture.with_k(1).n_parameters
    for k in range(own.k - 1, 0, -1):
        smaller = rough_fit(own.mixture.with_k(k), own.seed)
        if not smaller.degenerate and (smaller.bic <= best.bic or best.degenerate):
            best = smaller
        # Fewer components fit no better than these, so there is a limit to what they can win.
        if smaller.bic - (smaller.n_parameters - fewest) * np.log(own.data.n_obs) > best.bic:
            break
    return None if best is own or best.bic > own.bic else best


def larger_models(own: Fit) -> list[Fit]:
    """The proper fits with one component more and, if that showed promise, with two."""
    mixture, last, fits = own.mixture, own, []
    for k in range(own.k + 1, min(own.k + MOST_ADDED, MOST_COMPONENTS) + 1):
        if own.degenerate or mixture.family.rows_needed(mixture.d, k) > mixture.data.fewest_seen:
            break
        larger = rough_fit(mixture.with_k(k), own.seed, None if last.degenerate else last)
        if not larger.degenerate:
            fits.append(larger)
            penalty = (larger.n_parameters - own.n_parameters) * np.log(mixture.data.n_obs)
            if larger.bic > own.bic + penalty / 2:
                break
        last = larger
    return fits


def more_components(own: Fit, larger: list[Fit]) -> Iterator[Finding]:
    """Against our best fit, so that a bad estimate isn't blamed on K."""
    if own.mixture.held_weights is not None:  # nor are held weights
        own = rough_fit(own.mixture.with_k(own.k), own.seed)
    winners = [rival for rival in larger if _beats(rival, own)]
    if winners:
        best = min(winners, key=lambda rival: rival.bic)
        yield Finding(
            "more-components",
            f"K={best.k} beats K={own.k} by {own.bic - best.bic:,.1f} in BIC ({best.bic:,.1f} "
            f"against {own.bic:,.1f}). Run compare with K={best.k}, or `select` to try more. "
            "Added components may be further groups, or may only patch skew or heavy tails.",
        )


def _beats(rival: Fit, own: Fit) -> bool:
    gain_a_row = (rival.log_likelihood - own.log_likelihood) / own.data.n_obs
    return own.bic - rival.bic > DECISIVE and gain_a_row > LEAST_GAIN_A_ROW
