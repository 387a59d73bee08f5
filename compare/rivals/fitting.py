"""The rivals of a fit: fewer components, more, wider ones, and a single population."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mixcheck.compare.rivals.rival import LEAST_GAIN_A_ROW, Rival
from mixcheck.compare.rivals.transforms import Transform, best_transform
from mixcheck.data import InputError, Observations
from mixcheck.em import Family, Fit, Mixture
from mixcheck.em.families.named import population_families, wider_families
from mixcheck.em.fitting import rough_fit, rough_fit_from, sketch
from mixcheck.em.streams import stream

MOST_ADDED = 2  # components
TRANSFORM_ROWS = 5000  # on which transforms are chosen
# What a transform leaves of one population's skew, another component can patch for less than this.
LEAST_GAIN_ONCE_TRANSFORMED = 0.01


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
    for k in range(own.k + 1, own.k + MOST_ADDED + 1):
        if own.degenerate or not mixture.can_bear(k):
            break
        larger = rough_fit(mixture.with_k(k), own.seed, None if last.degenerate else last)
        if not larger.degenerate:
            fits.append(larger)
            penalty = (larger.n_parameters - own.n_parameters) * np.log(mixture.data.n_obs)
            if larger.bic > own.bic + penalty / 2:
                break
        last = larger
    return fits


def other_shapes(own: Fit) -> list[Rival]:
    """The rivals that the family declares: for each, the K that BIC likes best.

    A transform is tried as one population. Only if that wins may it be given groups: on some scale
    or other, the groups of nearly any real data are a little more normal.
    """
    if own.ruled_out:
        return []
    wider = [_thinned(own, family) for family in wider_families(own.family)] if own.k > 1 else []
    populations = sorted(_populations(own), key=lambda rival: rival.bic)
    rivals = [rival for rival in wider if rival and rival.k > 1] + populations[:1]
    most = own.k + MOST_ADDED
    return [_grown(rival, most) if rival.bic < own.bic else rival for rival in rivals]


def _thinned(own: Fit, family: Family) -> Rival | None:
    """Wider components in place of the fit's, less those that they then make needless."""
    try:
        mixture = Mixture.of(own.data, family, own.k)
    except InputError:  # too few rows
        return None
    best = rough_fit_from(mixture, sketch(mixture, own.seed, like=[own]).theta, own.seed)
    while best.k > 1:
        fewer = mixture.with_k(best.k - 1)
        start = max(map(best.theta.without, range(best.k)), key=fewer.log_likelihood)
        smaller = rough_fit_from(fewer, start, own.seed)
        if not best.degenerate and (smaller.degenerate or smaller.bic > best.bic):
            break
        best = smaller
    return None if best.degenerate else Rival(best)


def _grown(rival: Rival, most: int) -> Rival:
    """With components added while they pay, so that advice to fit it isn't overturned at once."""
    least_gain = LEAST_GAIN_ONCE_TRANSFORMED if rival.transforms else LEAST_GAIN_A_ROW
    while rival.k < most and rival.fit.mixture.can_bear(rival.k + 1):
        smaller = rival.fit
        fit = rough_fit(smaller.mixture.with_k(rival.k + 1), smaller.seed, smaller)
        larger = replace(rival, fit=fit)
        if fit.degenerate or larger.bic > rival.bic or larger.gain_a_row(rival) < least_gain:
            break
        rival = larger
    return rival


def _populations(own: Fit) -> Iterator[Rival]:
    """Single components of the rival families, on the values as they are and transformed."""
    families, data = population_families(own.family), own.data
    yield from map(Rival, _single_fits(data, [f for f in families if f != own.family], own.seed))
    if transforms := _transforms(own):
        values, log_slope = data.values.copy(), np.zeros(len(data.values))
        for name, transform in transforms.items():
            place = data.columns.index(name)
            log_slope += np.nan_to_num(transform.log_slope(values[:, place]))
            values[:, place] = transform.of(values[:, place])
        log_jacobian = float(log_slope.sum() if data.counts is None else log_slope @ data.counts)
        for fit in _single_fits(replace(data, values=values).snapshot(), families, own.seed):
            yield Rival(fit, transforms, log_jacobian)


def _single_fits(data: Observations, families: list[Family], seed: int) -> Iterator[Fit]:
    for family in families:
        with suppress(InputError):  # as for collinear columns, which only some structures allow
            fit = rough_fit(Mixture.of(data, family, 1), seed)
            if not fit.degenerate:
                yield fit


def _transforms(own: Fit) -> dict[str, Transform]:
    """None where there is a spike of ties, onto which a transform would pile the density."""
    data, family = own.data, own.family
    places = [p for p in range(own.mixture.d) if family.part_with(p).family.is_transformable]
    if not places or own.mixture.product.spike:
        return {}
    sample = own.mixture.rows.sample(TRANSFORM_ROWS, stream(own.seed, "transforms"))
    best = {data.columns[p]: best_transform(data.values[:, p], sample[:, p]) for p in places}
    return {name: transform for name, transform in best.items() if transform}
