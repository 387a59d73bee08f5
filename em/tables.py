"""Between the user's named parameters and the kernels' tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mixcheck.data import Array, InputError
from mixcheck.em.family import Family, Parameters, Units
from mixcheck.em.rows import Rows, pieces, to_blocks
from mixcheck.em.steps import Problem, add_memberships

SMALLEST_WEIGHT = 1e-300
NUMBERS_AT_ONCE = 10_000_000


def _numbers(name: str, given: ArrayLike) -> Array:
    try:
        values = np.array(given, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name!r} must be a regular array of numbers.") from None
    if not np.isfinite(values).all():
        raise InputError(f"{name!r} must be finite.")
    return values


def read_weights(given: ArrayLike, k: int) -> Array:
    weight = _numbers("weight", given)
    if weight.shape != (k,) or weight.min() < 0 or abs(weight.sum() - 1) > 0.011:
        raise InputError(f"Need {k} weights from 0 that add up to 1, not {weight.tolist()}.")
    return weight / weight.sum()


def expected_shapes(family: Family, k: Any, d: Any) -> dict[str, tuple[Any, ...]]:
    return {"weight": (k,), **{name: (k,) + (d,) * len(dims) for name, dims in family.dims.items()}}


def expected_form(family: Family, k: int | None, d: int | None) -> str:
    """For messages: the keys that parameters must have, with their axes."""
    shapes = expected_shapes(family, "K", "d")
    keys = ", ".join(f"{name!r} ({', '.join(shape)})" for name, shape in shapes.items())
    sizes = [f"K={k} components"] if k else []
    if d and any(family.dims.values()):
        sizes.append(f"d={d} columns")
    where = f", for {' and '.join(sizes)}" if sizes else ""
    return f"The {family.name} parameters are {keys}{where}."


def read_parameters(
    given: Mapping[str, ArrayLike], family: Family, k: int | None = None, d: int | None = None
) -> Parameters:
    """Check names, shapes and ranges. Weights default to equal. One column needs no axis."""
    if not isinstance(given, Mapping) or set(given) - {"weight"} != set(family.dims):
        found = list(given) if isinstance(given, Mapping) else f"a {type(given).__name__}"
        raise InputError(f"Can't read parameters from {found}. {expected_form(family, k, d)}")
    arrays = {name: np.atleast_1d(_numbers(name, given[name])) for name in family.dims}
    k = k or len(arrays[family.location])
    d = d or arrays[family.location].size // max(k, 1)
    shapes = expected_shapes(family, k, d)
    for name, values in arrays.items():
        if not k or (
            values.shape != shapes[name] and not (values.size == np.prod(shapes[name]) == k)
        ):
            raise InputError(
                f"{name!r} must have shape {shapes[name]}, not {values.shape}. "
                f"{expected_form(family, k, d)}"
            )
        arrays[name] = values.reshape(shapes[name])
    family.check_parameters(arrays)
    return {"weight": read_weights(given.get("weight", [1 / k] * k), k), **arrays}


def to_table(parameters: Parameters, family: Family, units: Units) -> Array:
    components = family.to_components(parameters, units)
    table = np.empty((len(components), components.shape[1] + 1))
    table[:, :-1] = components
    table[:, -1] = np.log(np.maximum(parameters["weight"], SMALLEST_WEIGHT))
    return table


def weights_of(table: Array) -> Array:
    weight = np.exp(table[..., -1] - table[..., -1].max(axis=-1, keepdims=True))
    return weight / weight.sum(axis=-1, keepdims=True)


def to_parameters(table: Array, family: Family, units: Units) -> Parameters:
    """Leading axes, such as steps or draws, are kept."""
    if table.size <= NUMBERS_AT_ONCE or table.ndim == 2:
        return {"weight": weights_of(table), **family.to_parameters(table[..., :-1], units)}
    each = {}  # one at a time, as a family's temporaries are several times its result
    for index, part in enumerate(table):
        for name, values in to_parameters(part, family, units).items():
            if index == 0:
                each[name] = np.empty((len(table), *values.shape))
            each[name][index] = values
    return each


def reorder(parameters: Parameters, order: ArrayLike) -> Parameters:
    return {name: values[np.asarray(order)] for name, values in parameters.items()}


def likelihood_problem(rows: Rows, family: Family, units: Units, hold_weights: bool) -> Problem:
    log_density, accumulate, maximise, score = (kernel.address for kernel in family.kernels)
    blocks, counts = to_blocks(rows, family, units)
    return Problem(
        blocks,
        counts,
        family.settings,
        log_density,
        accumulate,
        maximise,
        score,
        0,
        0.0,
        hold_weights,
    )


def memberships(problem: Problem, table: Array, rows: int) -> Array:
    """(rows, K + 1): each row's responsibilities, then its log-density in the kernels' units."""
    out = np.zeros((rows, len(table) + 1))
    add_memberships(problem, table, out)
    return out


def evaluate(values: Array, tables: Array, family: Family, units: Units) -> tuple[Array, Array]:
    """Any rows' responsibilities and log-densities, averaged over tables (tables, K, P + 1)."""
    out = np.zeros((len(values), tables.shape[1] + 1))
    for piece in pieces(len(values)):
        problem = likelihood_problem(Rows(values[piece], None), family, units, False)
        for table in tables:
            add_memberships(problem, table, out[piece])
    out /= len(tables)
    return out[:, :-1], out[:, -1] + units.log_jacobian
