"""The kernels that the engine calls: what each is given, and what it must do."""

from typing import NamedTuple

from numpy.random import Generator

from mixcheck.em.engine.native.compiled import Matrix, Packed, Submatrix, Vector, caller, signature


class Block(NamedTuple):
    """Up to a few hundred rows, as one term sees them."""

    columns: Matrix  # (encoded columns, rows): what the family's `encode` made
    settings: Packed  # the family's


class Expected(NamedTuple):
    """The E-step's result, as one term sees it."""

    components: Submatrix  # (K, P): the parameters at which it was taken
    size: Vector  # (K,): Nₖ
    sums: Submatrix  # (K, S)
    settings: Packed  # the family's


# A family's:

# (one component, block, out): write each row's log-density.
LOG_DENSITY = signature(Vector, Block, Vector)
# (one component, block, each row's γ, sums): add Σ γ · t(row) to `sums`.
ACCUMULATE = signature(Vector, Block, Vector, Vector)
# (expected, out): write the next components (K, P). One that has collapsed gets NaN.
MAXIMISE = signature(Expected, Submatrix)
# (expected, out): write the log-likelihood's gradient (K, P) into `out`, which starts at 0.
SCORE = signature(Expected, Submatrix)

# A prior's:

# (components, its settings, gradient): return the log prior, Jacobian included; add its gradient.
LOG_PRIOR = signature(Submatrix, Packed, Submatrix, returns=float)
# (expected, its settings): add to the sums, so that the family's M-step climbs the posterior.
ADD_PSEUDO_STATISTICS = signature(Expected, Packed)
# (the statistics of drawn labels, its settings, rng, out): write a draw of the components (K, P)
# from their posterior given those labels. Only a conjugate prior has one.
DRAW = signature(Expected, Packed, Generator, Submatrix)
# (one component, block, how often each row has its label, rng, sums): as `accumulate`, for rows
# that hide more than a label, but with that drawn and not averaged over.
AUGMENT = signature(Vector, Block, Vector, Generator, Vector)

call_log_density = caller(LOG_DENSITY)
call_accumulate = caller(ACCUMULATE)
call_maximise = caller(MAXIMISE)
call_score = caller(SCORE)
call_log_prior = caller(LOG_PRIOR)
call_add_pseudo_statistics = caller(ADD_PSEUDO_STATISTICS)
call_draw = caller(DRAW)
call_augment = caller(AUGMENT)
