"""One component's density on the data: a product of terms. None of this depends on K."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mixcheck.data import Array, InputError, Observations
from mixcheck.data.observations import has_gaps
from mixcheck.em.engine import kernels
from mixcheck.em.engine.blocks import counts_in_blocks, pieces, to_blocks
from mixcheck.em.engine.charts import derive
from mixcheck.em.engine.iterate import EM_STEP, em_step
from mixcheck.em.engine.loop import run_em
from mixcheck.em.engine.memberships import Memberships, add_all_memberships, memberships
from mixcheck.em.engine.native.compiled import IntegerMatrix, compile_kernel
from mixcheck.em.engine.native.packing import pack_each
from mixcheck.em.engine.state import CompiledTerm, Problem, Unconstrained
from mixcheck.em.families.family import Family, Part
from mixcheck.em.families.m_steps import ClosedForm, Encoding, Newton
from mixcheck.em.families.parameters import Parameter, Parameters, Units
from mixcheck.em.rows import Rows, merge_equal, subsample
from mixcheck.em.ties import Ties, find_spike

NUMBERS_AT_ONCE = 10_000_000
SMALLEST_WEIGHT = 1e-300
NO_PRIORS = pack_each([])
ROUGH_ROWS, ROUGH_TOLERANCE = 3000, 1e-3  # for the fit of one component that starts go from


class Declared(NamedTuple):
    """One of a family's parameters, on these data."""

    kind: Parameter
    columns: tuple[str, ...]  # its term's responses
    units: Units
    span: slice  # of a component


@dataclass(frozen=True, eq=False)
class Term:
    """A family on some of the columns."""

    part: Part
    columns: tuple[str, ...]  # its responses
    units: Units
    declared: dict[str, Declared]
    span: slice  # of a component
    kernels: ClosedForm | Newton

    @classmethod
    def of(cls, part: Part, columns: tuple[str, ...], units: Units, offset: int) -> "Term":
        """Its parameters follow the first `offset` of a component."""
        declared, end = {}, offset
        for name, kind in part.renamed(part.family.parameters).items():
            span = slice(end, end + kind.width(units.d))
            declared[name], end = Declared(kind, columns, units, span), span.stop
        own = part.family.kernels_in(units)
        return cls(part, columns, units, declared, slice(offset, end), own)

    @property
    def family(self) -> Family:
        return self.part.family

    def centred(self) -> "Term":
        """The same, but for rows whose centre has been moved to 0."""
        units = self.units._replace(centre=np.zeros(self.units.d))
        return Term.of(self.part, self.columns, units, self.span.start)

    def encoding(self, values: Array) -> Encoding:
        """For these rows of the term's own columns. Complete ones have the quicker kernels."""
        if has_gaps(values):
            return self.family.encoding_with_gaps(self.units)
        return Encoding(lambda rows: self.family.encode(rows, self.units), self.kernels)

    def compiled(self, encoding: Encoding, columns: slice, first_sum: int) -> CompiledTerm:
        """`columns` are those that it has in a block, any mask included."""
        own = encoding.kernels
        if isinstance(own, Newton):
            own = own.completed(self.family.parameters.values())
        return CompiledTerm(
            columns=slice(columns.start, columns.stop - 1) if encoding.is_masked else columns,
            is_masked=encoding.is_masked,
            parameters=self.span,
            sums=slice(first_sum, first_sum + own.n_sums),
            log_density=compile_kernel(own.log_density, kernels.LOG_DENSITY).address,
            accumulate=compile_kernel(own.accumulate, kernels.ACCUMULATE).address,
            maximise=compile_kernel(own.maximise, kernels.MAXIMISE).address,
            score=compile_kernel(own.score, kernels.SCORE).address,
            settings=own.settings,
        )


@dataclass(frozen=True, eq=False)
class Product:
    """The terms of a family, bound to the data. `Gaussian()` has one."""

    data: Observations
    family: Family
    terms: tuple[Term, ...]

    @classmethod
    def of(cls, data: Observations, family: Family) -> "Product":
        terms: list[Term] = []
        for part in family.parts:
            own, offset = part.of(data), terms[-1].span.stop if terms else 0
            terms.append(Term.of(part, own.responses, part.family.units(own), offset))
        return cls(data, family, tuple(terms))

    def alone(self, term: Term) -> "Product":
        """One of the terms, in the same units, on the rows that have any of its columns."""
        own = term.part.of(self.data)
        own = own.not_counting(term.family.is_blank(own.values))
        return Product(own, term.family, (Term.of(Part(term.family), term.columns, term.units, 0),))

    def __getstate__(self) -> dict[str, Any]:
        """Without what has been worked out, which is large, and holds addresses."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    # The parameters

    @cached_property
    def declared(self) -> dict[str, Declared]:
        return {name: each for term in self.terms for name, each in term.declared.items()}

    @property
    def width(self) -> int:
        """P, the unconstrained numbers of one component."""
        return self.terms[-1].span.stop

    def unconstrain(self, parameters: Parameters) -> Unconstrained:
        """Leading axes, such as steps or draws, are kept."""
        components = np.empty((*parameters["weight"].shape, self.width))
        for name, parameter in self.declared.items():
            u = parameter.kind.unconstrain(parameters[name], parameter.units)
            components[..., parameter.span] = u
        weight = np.maximum(parameters["weight"], SMALLEST_WEIGHT, order="C")
        return Unconstrained(np.log(weight / weight.sum(axis=-1, keepdims=True)), components)

    def constrain(self, theta: Unconstrained) -> Parameters:
        """The inverse of `unconstrain`."""
        parameters = {"weight": theta.weight}
        for name, (kind, _, units, span) in self.declared.items():
            u = theta.components[..., span]
            if u.size <= NUMBERS_AT_ONCE:
                parameters[name] = kind.constrain(u, units)
                continue
            parameters[name] = np.empty((*u.shape[:-1], *kind.shape(units.d)))
            for index, part in enumerate(u):  # as the temporaries are several times the result
                parameters[name][index] = kind.constrain(part, units)
        return parameters

    @cached_property
    def charts(self) -> IntegerMatrix:
        """A packed `CompiledChart` for each parameter that has one."""
        each = [(p.kind.chart(p.units), p.span) for p in self.declared.values()]
        return pack_each([chart.compiled(span) for chart, span in each if chart])

    @property
    def has_charts(self) -> bool:
        return len(self.charts) > 0

    def derived(self, theta: Unconstrained) -> Unconstrained:
        """θ, or several, with the entries that follow from the free ones brought up to date."""
        if self.has_charts:
            for one in theta.each():
                derive(self.charts, one)
        return theta

    def projected(self, theta: Unconstrained) -> Unconstrained:
        """A blend of two θ keeps their equal entries, but must be brought back onto any charts."""
        return self.unconstrain(self.constrain(theta)) if self.has_charts else theta

    def centred(self) -> "Product":
        return replace(self, terms=tuple(term.centred() for term in self.terms))

    def log_width(self, components: Array) -> float:
        """See `Family.log_width`."""
        return sum(t.family.log_width(components[:, t.span], t.units.d) for t in self.terms)

    # The rows

    @cached_property
    def rows(self) -> Rows:
        return merge_equal(Rows(self.data.values, self.data.counts), self.data.has_gaps)

    @cached_property
    def spike(self) -> Ties | None:
        return find_spike(self.data, self.measured)

    @property
    def measured(self) -> list[int]:
        """The places of the columns that have a density."""
        responses = range(len(self.data.responses))
        return [place for place in responses if self.family.part_with(place).family.continuous]

    @property
    def log_jacobian(self) -> float:
        """Add this to the kernels' log-density of a row to get it in the user's units."""
        return sum(term.units.log_jacobian for term in self.terms)

    def views(self, values: Array) -> list[Array]:
        """Spaces in which starts look for clusters, each (coordinates, rows)."""
        by_term = [t.family.views(values[:, t.part.places], t.units) for t in self.terms]
        most = max(map(len, by_term))
        views = [np.vstack([own[i % len(own)] for own in by_term]) for i in range(most)]
        return list(map(_with_means_filled_in, views)) if self.data.has_gaps else views

    def subsample(self, size: int, seed: int) -> Rows:
        """About `size` of the rows, which stand for all."""
        return subsample(self.rows, lambda values: self.views(values)[-1], size, seed)

    # The engine

    @property
    def may_overshoot(self) -> bool:
        return any(term.kernels.may_overshoot for term in self.terms)

    @cached_property
    def problem(self) -> Problem:
        return self.problem_on(self.rows)

    def problem_on(self, rows: Rows) -> Problem:
        """The likelihood of any rows, with free weights."""
        encoded, compiled, n_columns, n_sums = [], [], 0, 0
        for term in self.terms:
            values = rows.values[:, term.part.places]
            encoding = term.encoding(values)
            encoded.append(blocks := to_blocks(values, encoding.encode))
            columns = slice(n_columns, n_columns + blocks.shape[1])
            compiled.append(term.compiled(encoding, columns, n_sums))
            n_columns, n_sums = columns.stop, compiled[-1].sums.stop
        return Problem(
            blocks=encoded[0] if len(encoded) == 1 else np.concatenate(encoded, axis=1),
            counts=counts_in_blocks(len(rows.values), rows.counts),
            terms=pack_each(compiled),
            n_sums=n_sums,
            may_overshoot=self.may_overshoot,
            hold_weights=False,
            priors=NO_PRIORS,
            concentration=0.0,
            em_step=compile_kernel(em_step, EM_STEP).address,
        )

    def memberships(self, theta: Unconstrained, values: Array) -> Memberships:
        """Of any rows, averaged over θ's leading axes."""
        gamma, log_density = np.zeros((len(values), theta.k)), np.zeros(len(values))
        for piece in pieces(len(values)):
            problem = self.problem_on(Rows(values[piece], None))
            add_all_memberships(problem, theta, Memberships(gamma[piece], log_density[piece]))
        n_draws = theta.log_weight.size // theta.k
        gamma /= n_draws
        return Memberships(gamma, log_density / n_draws + self.log_jacobian)

    def memberships_by_draw(self, theta: Unconstrained, values: Array) -> Memberships:
        """Of a few rows, with θ's leading axes."""
        each = memberships(self.problem_on(Rows(values, None)), theta, len(values))
        return each._replace(log_density=each.log_density + self.log_jacobian)

    @cached_property
    def one_component(self) -> Unconstrained:
        """A rough fit of all the rows."""
        rows, guess = self.subsample(ROUGH_ROWS, seed=0), np.zeros((1, self.width))
        for term in self.terms:
            own = rows.values[:, term.part.places]
            rough = term.family.guess(own[~term.family.is_blank(own)])
            for name, value in term.part.renamed(rough).items():
                kind, _, units, span = term.declared[name]
                guess[:, span] = kind.unconstrain(np.array([value], float), units)
        run = run_em(self.problem_on(rows), Unconstrained(np.zeros(1), guess), tol=ROUGH_TOLERANCE)
        if not np.isfinite(run.objective):
            raise InputError(
                f"These rows have no finite {self.family.name} likelihood to start from. Rescale "
                "them, or give the family a `guess`."
            )
        return run.theta


def _with_means_filled_in(view: Array) -> Array:
    is_known = ~np.isnan(view)
    means = np.nansum(view, axis=1) / np.maximum(is_known.sum(axis=1), 1)
    return np.where(is_known, view, means[:, None])
