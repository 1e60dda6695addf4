"""Numba's compiler, less the work that it does twice or that we never use.

This saves a third of the time. It is in force only while one of our loops is compiled, under
Numba's global lock, so other users of Numba in the process are not affected.
"""

import gc
import logging
from collections.abc import Callable
from contextlib import ExitStack

from llvmlite import binding, ir
from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary, JITCPUCodegen
from numba.core.compiler import Compiler, CompileResult, Flags

_log = logging.getLogger("lattinet.compile")
# `_Library` builds on these private names. Without them, as in Numba 0.61, Numba's own is used.
_NEEDED = [
    (JITCPUCodegen, "_pass_builder"),
    (JITCPUCodegen, "_module_pass_manager"),
    (JITCodeLibrary, "_finalize_dynamic_globals"),
]


class Pipeline(Compiler):
    """Compiles a loop, and the functions of Numba's own that it calls, into a `_Library` each."""

    def compile_extra(self, function: Callable[..., object]) -> CompileResult:
        _log.debug("Compiling %s.%s", function.__module__, function.__qualname__)
        self.state.flags = _Flags(self.state.flags)
        codegen = self.state.targetctx.codegen()
        with ExitStack() as stack:
            if all(hasattr(owner, name) for owner, name in _NEEDED):
                stack.callback(setattr, codegen, "_library_class", codegen._library_class)
                codegen._library_class = _Library
            if gc.isenabled():  # It would search the growing syntax trees again and again.
                stack.callback(gc.enable)
                gc.disable()
            return super().compile_extra(function)


class _Flags(Flags):
    """Typing looks up every operator under the flags, which Numba is slow to hash and compare."""

    __slots__ = ()

    def __hash__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Flags) and self._values == other._values


class _Library(JITCodeLibrary):
    """One function's LLVM code. It becomes machine code only if Python can call it.

    Any other function is optimised as a part of each caller, so doing it alone too is a waste.
    """

    _final_module: binding.ModuleRef
    _is_callee = False

    def add_ir_module(self, module: ir.Module) -> None:
        if module.name == "wrapper":  # It unpacks Python's arguments, at length but only once.
            for function in module.functions:
                if not function.is_declaration:
                    function.attributes.add("noinline")
                    function.attributes.add("optnone")
        if module.name != "cfunc_wrapper":
            super().add_ir_module(module)

    def get_pointer_to_function(self, name: str) -> int:
        """Numba asks for the Python wrapper of every function, whether or not there is one."""
        self._is_callee = all(function.name != name for function in self._final_module.functions)
        return super().get_pointer_to_function(name)

    def _optimize_functions(self, module: binding.ModuleRef) -> None:
        """Do just enough to remove reference counting, which would keep loops from vectorising."""
        module.data_layout = self._codegen._data_layout
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_refprune_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        module = self._final_module
        if not self._is_callee:
            passes, builder = self._codegen._module_pass_manager()
            passes.run(module, builder)
            return
        self._finalize_dynamic_globals()
        for function in module.functions:
            if not function.is_declaration and function.linkage == Linkage.external:
                function.linkage = Linkage.linkonce_odr
        # Callers link the code. Only the variables that Numba sets at run time are loaded now.
        variables = [each for each in module.global_variables if each.linkage == Linkage.common]
        self._shared_module = module
        self._final_module = binding.parse_assembly("\n".join(map(str, variables)))
        self._final_module.triple = module.triple
