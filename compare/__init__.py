"""EM against the posterior: relabelling, the table, findings, the verdict, choosing K, studies."""

from mixcheck.compare.checking import compare
from mixcheck.compare.comparison import Comparison
from mixcheck.compare.kernel_check import KernelError
from mixcheck.compare.runs import Run, load, predict
from mixcheck.compare.selection import Selection, select
from mixcheck.compare.study_result import Study
from mixcheck.compare.study_running import study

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
