"""Functions that are compiled only as part of their callers.

Numba optimises every function by itself and makes machine code for it, and then does both again in
each caller. With small functions several calls deep, that was most of the wait on a first run.
"""

from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _ForCallersOnly(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """As Numba does, but it also builds its passes anew for each mere declaration."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()  # what callers link in
        for theirs, ours in zip(
            self._shared_module.functions, self._final_module.functions, strict=True
        ):
            if not ours.is_declaration:
                theirs.linkage = Linkage.linkonce_odr
                ours.linkage = Linkage.available_externally  # so that it gets no machine code


class InlinedOnly(Compiler):
    """A `pipeline_class` for `numba.njit`."""

    def compile_extra(self, function: Any) -> Any:
        codegen = self.state.targetctx.codegen()
        self.state.library = _ForCallersOnly(codegen, function.__qualname__)
        return super().compile_extra(function)
