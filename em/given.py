"""Parameters as a user gives them, checked against a family's declarations."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from mixcheck.data import Array, InputError
from mixcheck.em.families.family import Family
from mixcheck.em.families.parameters import ROUNDED_TOTAL, Parameters


def _numbers(name: str, given: ArrayLike, may_be_infinite: bool = False) -> Array:
    try:
        values = np.array(given, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        raise InputError(f"{name!r} must be a regular array of numbers.") from None
    is_allowed = ~np.isnan(values) if may_be_infinite else np.isfinite(values)
    if not is_allowed.all():
        raise InputError(f"{name!r} must be finite.")
    return values


def read_weights(given: ArrayLike, k: int) -> Array:
    weight = _numbers("weight", given)
    shares = weight.tolist()
    if weight.shape != (k,) or min(shares) < 0 or abs(sum(shares) - 1) > ROUNDED_TOTAL:
        raise InputError(f"Need {k} weights from 0 that add up to 1, not {shares}.")
    return weight / sum(shares)


def expected_shapes(family: Family, k: int, d: int) -> dict[str, tuple[int, ...]]:
    return {"weight": (k,), **{name: (k, *shape) for name, shape in family.shapes(d).items()}}


def expected_form(family: Family, k: int | None, d: int | None) -> str:
    """For messages: the keys that parameters must have, with their axes."""
    axes = {"weight": ["K"]}
    for name, dims in family.dims.items():
        axes[name] = ["K", *("levels" if dim.startswith("level") else "d" for dim in dims)]
    keys = ", ".join(f"{name!r} ({', '.join(own)})" for name, own in axes.items())
    sizes = [f"K={k} components"] if k else []
    if d and any(family.dims.values()) and len(family.parts) == 1:
        sizes.append(f"d={d} columns")
    where = f", for {' and '.join(sizes)}" if sizes else ""
    return f"The {family.name} parameters are {keys}{where}."


def read_parameters(
    given: Mapping[str, ArrayLike], family: Family, k: int | None = None, d: int | None = None
) -> Parameters:
    """Check names, shapes and ranges. Weights default to equal. One column needs no axis."""
    kinds = family.parameters
    if not isinstance(given, Mapping) or set(given) - {"weight"} != set(kinds):
        found = list(given) if isinstance(given, Mapping) else f"a {type(given).__name__}"
        raise InputError(f"Can't read parameters from {found}. {expected_form(family, k, d)}")
    arrays = {
        name: _numbers(name, kind.regular(given[name]), kind.may_be_infinite)
        for name, kind in kinds.items()
    }
    k = k or len(arrays[family.location])
    d = d or arrays[family.location].size // max(k, 1)
    shapes = expected_shapes(family, k, d)
    for name, values in arrays.items():
        if kinds[name].shared and values.size == 1:  # one number stands for all
            values = values.repeat(k)
        is_one_each = values.size == math.prod(shapes[name]) == k
        if not k or not (values.shape == shapes[name] or is_one_each):
            raise InputError(
                f"{name!r} must have shape {shapes[name]}, not {values.shape}. "
                f"{expected_form(family, k, d)}"
            )
        arrays[name] = values.reshape(shapes[name])
    for name, kind in kinds.items():
        kind.check(name, arrays[name])
    weight = read_weights(given["weight"], k) if "weight" in given else np.full(k, 1 / k)
    return {"weight": weight, **arrays}


def reorder(parameters: Parameters, order: ArrayLike) -> Parameters:
    return {name: values[np.asarray(order)] for name, values in parameters.items()}
