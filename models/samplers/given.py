"""Anyone's draws, from PyMC, Stan or NumPyro, read by the names of their variables."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from mixcheck.data import Array, InputError
from mixcheck.data.names import fold, listed
from mixcheck.em import Mixture, Parameters
from mixcheck.em.engine.state import Unconstrained
from mixcheck.em.given import expected_shapes, read_parameters
from mixcheck.em.mixture import SAME_WEIGHT
from mixcheck.models.draws import Draws
from mixcheck.models.model import coordinates

if TYPE_CHECKING:
    import xarray as xr

# For each of our parameters: its variable, or a variable for each component.
type Names = Mapping[str, str | Sequence[str]]

FEWEST_DRAWS = 10  # a chain
SAMPLER_STATISTICS = (
    *("diverging", "energy", "step_size", "n_steps", "lp", "reached_max_treedepth"),
    *("depth", "tree_depth", "mean_tree_accept", "acceptance_rate"),
)
# Two log-likelihoods are one if their gap varies less than this, plus single precision's error.
SAME_LIKELIHOOD, SINGLE_PRECISION = 0.01, 1e-6


def read_draws(idata: Any, mixture: Mixture, names: Names | None) -> Draws:
    """From a DataTree, a netCDF file, a Dataset, or a dict of arrays (chain, draw, …)."""
    tree = _as_tree(idata)
    posterior = tree["posterior"].to_dataset()
    if not {"chain", "draw"} <= set(posterior.dims) or posterior.sizes["draw"] < FEWEST_DRAWS:
        raise InputError(f"The draws need the dims chain and draw, and {FEWEST_DRAWS} a chain.")
    chains, length = posterior.sizes["chain"], posterior.sizes["draw"]
    chosen = variables_for(mixture, names, [str(name) for name in posterior.data_vars])
    arrays = {}
    for name in (name for variables in chosen.values() for name in variables):
        _check_column_order(posterior[name], mixture)
        values = posterior[name].transpose("chain", "draw", ...).to_numpy()
        arrays[name] = values.reshape(chains * length, *values.shape[2:])
    theta = to_unconstrained(mixture, chosen, arrays)

    log_likelihood = np.array([mixture.log_likelihood(draw) for draw in theta.each()])
    if theirs := _totals(tree, "log_likelihood"):
        check_likelihood(log_likelihood, [total.ravel() for total in theirs])
    statistics = _sampler_statistics(tree)
    statistics["total_log_likelihood"] = log_likelihood.reshape(chains, length)
    if log_priors := _totals(tree, "log_prior"):
        statistics["total_log_prior"] = np.sum(log_priors, axis=0)
    return Draws(
        theta.reshaped(chains, length),
        statistics,
        {"draws": length, "tune": None, "chains": chains, "target_accept": None},
        "given",
        own_prior=False,
        likelihood_checked=bool(theirs),
    )


def _as_tree(idata: Any) -> "xr.DataTree":
    import xarray as xr

    if isinstance(idata, str | PathLike):
        try:
            idata = xr.load_datatree(idata, engine="h5netcdf")
        except (OSError, ValueError):
            raise InputError(f"Can't read {str(idata)!r} as ArviZ's netCDF.") from None
    elif isinstance(idata, xr.Dataset):
        idata = xr.DataTree.from_dict({"posterior": idata})
    elif isinstance(idata, dict):
        from arviz_base import from_dict

        idata = from_dict({"posterior": {name: np.asarray(v) for name, v in idata.items()}})
    if not isinstance(idata, xr.DataTree) or "posterior" not in idata.children:
        raise InputError(
            "The draws must be an ArviZ DataTree, or its file, with a posterior group."
        )
    return idata


def variables_for(mixture: Mixture, names: Names | None, known: list[str]) -> dict[str, list[str]]:
    """The variables that hold each parameter. One that isn't in `names` goes by its own."""
    family, names = mixture.family, dict(names or {})
    spellings = {name: [name, *family.other_forms.get(name, ())] for name in family.dims}
    allowed = ["weight", *(form for forms in spellings.values() for form in forms)]
    if unknown := set(names) - set(allowed):
        raise InputError(f"names has no key {min(unknown)!r}: use {', '.join(allowed)}.")
    chosen = {form: [v] if isinstance(v, str) else list(v) for form, v in names.items()}
    if "weight" in known or mixture.has_free_weights:
        spellings = {"weight": ["weight"], **spellings}
    for name, forms in spellings.items():
        if len(set(forms) & set(chosen)) > 1:
            raise InputError(f"names may give only one of {', '.join(forms)}.")
        if not set(forms) & set(chosen):
            form = next((form for form in forms if form in known), name)
            chosen[form] = [form]
    for form, variables in chosen.items():
        if missing := [variable for variable in variables if variable not in known]:
            raise InputError(
                f"There is no variable {missing[0]!r}. Say with names (--names {form}=NAME) which "
                f"of these is the {form}: {listed(known)}."
            )
    return chosen


def to_unconstrained(
    mixture: Mixture, chosen: dict[str, list[str]], arrays: Mapping[str, Any]
) -> Unconstrained:
    """From each variable's values (draws, …)."""
    given = {}
    for form, variables in chosen.items():
        each = [np.asarray(arrays[variable], float) for variable in variables]
        given[form] = np.stack(each, axis=1) if len(each) > 1 else each[0]
        if not np.isfinite(given[form]).all():
            raise InputError(f"Some draws of {listed(variables)} aren't finite.")
    parameters = mixture.family.from_other_forms(given, mixture.k, mixture.d)
    draws = len(parameters[mixture.family.location])
    for name, kind in mixture.family.parameters.items():
        if kind.shared and parameters[name].size == draws:  # one number stands for all
            parameters[name] = parameters[name].reshape(draws, 1).repeat(mixture.k, axis=1)
    if not mixture.has_free_weights:
        parameters["weight"] = _fixed_weights(mixture, parameters, draws)
    for draw in (0, -1):  # refuses the wrong shape, range or structure
        one = {name: values[draw] for name, values in parameters.items()}
        read_parameters(one, mixture.family, mixture.k, mixture.d)
    shapes = expected_shapes(mixture.family, mixture.k, mixture.d)
    parameters = {name: values.reshape(draws, *shapes[name]) for name, values in parameters.items()}
    _refuse_simpler_model(mixture, parameters)
    return mixture.unconstrain(parameters)


def _fixed_weights(mixture: Mixture, parameters: Parameters, draws: int) -> Array:
    held = np.ones(1) if mixture.held_weights is None else mixture.held_weights
    theirs = parameters.get("weight", held)
    if theirs.shape[-1] != mixture.k or not np.allclose(theirs, held, atol=SAME_WEIGHT):
        raise InputError(f"The weights are held at {held.tolist()}, but not in the draws.")
    return np.tile(held, (draws, 1))


def check_likelihood(ours: Array, terms: list[Array]) -> None:
    """Refuse unless one of their terms, or the sum of all, is ours up to a constant."""
    gaps = [float(np.ptp(term - ours)) for term in [*terms, np.sum(terms, axis=0)]]
    if not np.fmin.reduce(gaps) <= SAME_LIKELIHOOD + SINGLE_PRECISION * abs(ours).max():
        raise InputError(
            "Its log-likelihood isn't that of this mixture on these rows: the gap varies by "
            f"{np.fmin.reduce(gaps):.3g} from one set of parameters to another. Check the data and "
            "their units, the family, K and names."
        )


def _check_column_order(variable: "xr.DataArray", mixture: Mixture) -> None:
    for labels in variable.indexes.values():
        if list(labels) == list(range(len(labels))):  # then they only number the places
            continue
        theirs = [fold(label) for label in labels]
        for dim, own in coordinates(mixture).items():
            ours = [fold(label) for label in own]
            if dim != "cluster" and theirs != ours and sorted(theirs) == sorted(ours):
                what, cure = "columns", "Give the data in that order, with --columns."
                if dim.startswith("level"):
                    what, cure = "levels", "Give that order as Categorical(levels=…)."
                raise InputError(f"The draws have the {what} {list(labels)}. {cure}")


def _refuse_simpler_model(mixture: Mixture, parameters: Parameters) -> None:
    """Such as diagonal draws for full covariances, which have no spread to judge an estimate by."""
    values = mixture.flatten(parameters)
    _, first_of_its_kind = np.unique(values, axis=1, return_index=True)
    tied = ~np.isin(np.arange(values.shape[1]), first_of_its_kind) | (np.ptp(values, axis=0) == 0)
    if tied.any():
        raise InputError(
            f"In the draws, {mixture.names[tied.argmax()]} is fixed or repeats another parameter, "
            "but here it is free. Give their model's --covariance or --held-weights."
        )


def _totals(tree: "xr.DataTree", group: str) -> list[Array]:
    """Each of a group's variables, summed to (chains, draws)."""
    variables = tree[group].data_vars.values() if group in tree.children else []
    ordered = (variable.transpose("chain", "draw", ...).to_numpy() for variable in variables)
    return [values.reshape(*values.shape[:2], -1).sum(axis=2, dtype=float) for values in ordered]


def _sampler_statistics(tree: "xr.DataTree") -> dict[str, np.ndarray]:
    stats = tree["sample_stats"].data_vars if "sample_stats" in tree.children else {}
    kept = {name: stats[name] for name in SAMPLER_STATISTICS if name in stats}
    if "maxdepth_reached" in stats:  # nutpie's name, which ArviZ doesn't know
        kept["reached_max_treedepth"] = stats["maxdepth_reached"]
    return {
        name: values.transpose("chain", "draw").to_numpy()
        for name, values in kept.items()
        if set(values.dims) == {"chain", "draw"}
    }
