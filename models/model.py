"""The PyMC model: the same mixture as EM's, with the labels summed out."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mixcheck.data import Array, InputError
from mixcheck.em import Family, Mixture, Parameters
from mixcheck.em.families.family import Given
from mixcheck.em.simulation import rows_like
from mixcheck.models.families.named import PriorLike, prior_for
from mixcheck.models.families.prior import Prior

if TYPE_CHECKING:
    import pymc as pm

MOST_ROWS = 20_000_000
SHARED = "_shared"  # after a parameter's name: the one number that stands for every component's
RESPONSE = "response"  # the dim of all the columns, where each part has one for its own


class Observed(NamedTuple):
    """The data with one entry an observation."""

    responses: np.ndarray
    dims: tuple[str, ...]
    given: Given


def observed_data(mixture: Mixture) -> Observed:
    family = mixture.family
    responses, given = family.split(mixture.data.repeated())
    if not family.continuous and not mixture.data.missing_cells.any():
        responses = responses.astype(np.int64)
    if len(family.parts) > 1:
        return Observed(responses, ("obs", RESPONSE), given)
    if dims := family.dims[family.location]:
        return Observed(responses, ("obs", dims[0]), given)
    return Observed(responses.squeeze(axis=1), ("obs",), given)


def coordinates(mixture: Mixture) -> dict[str, Any]:
    """The dims avoid `component`, `column` and `row`, which ArviZ keeps for its plots."""
    named: dict[str, Any] = {"cluster": np.arange(mixture.k)}
    for name, (kind, columns, _, _) in mixture.product.declared.items():
        named |= zip(mixture.family.dims[name], kind.coordinates(columns), strict=True)
    if len(mixture.family.parts) > 1:
        named[RESPONSE] = list(mixture.data.responses)
    return named


def build_model(
    X: Any,
    family: Family,
    k: int,
    *,
    prior: PriorLike = None,
    held_weights: ArrayLike | None = None,
    **reading: Any,
) -> "pm.Model":
    """The mixture as an ordinary PyMC model, with the labels summed out.

    Parameters
    ----------
    X, reading : the rows and how to read them, as in `mixcheck.data.observe`.
    family, k : the model, such as `Gaussian()` and 3.
    prior : a `Prior`, or a dict of the numbers to replace in the default one.
    held_weights : weights that are fixed, and not estimated.

    Returns
    -------
    A `pm.Model` whose variables have EM's names and the data's units. Counted rows are repeated,
    so that `observed` has one entry an observation.
    """
    return model_of(Mixture.of(X, family, k, held_weights, **reading), prior_for(family, prior))


def model_of(mixture: Mixture, prior: Prior) -> "pm.Model":
    import pymc as pm

    if mixture.data.n_obs > MOST_ROWS:
        raise InputError(f"A pm.Model holds at most {MOST_ROWS:,} rows. `sample` takes more.")
    responses, dims, given = observed_data(mixture)

    with pm.Model(coords={**coordinates(mixture), "obs": np.arange(len(responses))}) as model:
        if mixture.has_free_weights:
            weight = pm.Dirichlet("weight", np.full(mixture.k, prior.concentration), dims="cluster")
        else:
            fixed = np.ones(1) if mixture.held_weights is None else mixture.held_weights
            weight = pm.Deterministic("weight", pm.math.as_tensor(fixed), dims="cluster")
        # Data go in as floats, since PyMC would cut integers to 32 bits.
        arguments = {role: pm.Data(role, row, dims="obs")[:, None] for role, row in given.items()}
        for name, distribution in prior.distributions(mixture).items():
            kind = mixture.product.declared[name].kind
            if kind.shared and not kind.dims:
                copies = distribution.declare(name + SHARED, None) * np.ones(mixture.k)
                arguments[name] = pm.Deterministic(name, copies, dims="cluster")
            else:
                arguments[name] = distribution.declare(
                    name, ("cluster", *mixture.family.dims[name])
                )
        if mixture.data.missing_cells.any() or mixture.data.levels or RESPONSE in dims:
            _observe_by_cell(mixture, prior, {"weight": weight, **arguments}, responses, dims)
        else:
            components = prior.likelihood(**arguments)
            pm.Mixture("observed", weight, components, observed=responses.astype(float), dims=dims)
    return model


def _observe_by_cell(
    mixture: Mixture, prior: Prior, variables: dict[str, Any], responses: Array, dims: tuple
) -> None:
    """pm.Mixture can't sum cells out, and would give each item of a row a component of its own.

    PyMC would sample each NaN, so those go in as 0.
    """
    import pymc as pm

    is_seen = ~np.isnan(responses)

    def by_name(arguments: tuple) -> dict[str, Any]:
        """PyMC gives each a first axis of 1, to broadcast over the rows."""
        return {name: each[0] for name, each in zip(variables, arguments, strict=True)}

    def logp(values: Any, _: Any, *arguments: Any) -> Any:
        parameters = by_name(arguments)
        log_joint = pm.math.log(parameters.pop("weight"))
        for part in mixture.family.parts:
            log_joint += prior.for_part(part.family).marginal_log_density(
                values[:, part.places], is_seen[:, part.places], **part.own(parameters)
            )
        return pm.math.logsumexp(log_joint, axis=-1, keepdims=False)

    def random(_: Array, *arguments: Array, rng: np.random.Generator, size: Any) -> Array:
        return rows_like(responses, mixture.family, by_name(arguments), rng)

    axes = [
        ",".join(["k", *(f"v{place}_{axis}" for axis in range(1, variable.ndim))])
        for place, variable in enumerate(variables.values())
    ]
    pm.CustomDist(
        "observed",
        pm.Data("is_seen", is_seen.astype(float), dims=dims),
        *variables.values(),
        logp=logp,
        random=random,
        signature=f"(d),({'),('.join(axes)})->(d)",
        observed=np.nan_to_num(responses.astype(float)),
        dims=dims,
    )


def free_values(model: "pm.Model", parameters: Parameters) -> dict[str, Array]:
    """These parameters, as values of the free variables of one of our models."""
    shared = {name + SHARED: values[0] for name, values in parameters.items()}
    return {variable.name: (parameters | shared)[variable.name] for variable in model.free_RVs}
