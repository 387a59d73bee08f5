"""EM against the posterior: relabelling, the table, findings, the verdict, and choosing K."""

from mixcheck.compare.checking import compare
from mixcheck.compare.comparison import Comparison
from mixcheck.compare.runs import Run, load, predict
from mixcheck.compare.selection import Selection, select

__all__ = ["Comparison", "Run", "Selection", "compare", "load", "predict", "select"]
