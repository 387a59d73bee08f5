"""EM against the posterior: relabelling, the table, findings, the verdict, choosing K, studies."""

from mixcheck.compare.checking import compare
from mixcheck.compare.comparison import Comparison
from mixcheck.compare.runs import Run, load, predict
from mixcheck.compare.selecting.choosing import select
from mixcheck.compare.selecting.result import Selection
from mixcheck.compare.studies.result import Study
from mixcheck.compare.studies.running import study
from mixcheck.em.inference.kernel_check import KernelError

__all__ = [
    "Comparison",
    "KernelError",
    "Run",
    "Selection",
    "Study",
    "compare",
    "load",
    "predict",
    "select",
    "study",
]
