"""How numba is set up to compile kernels, and how it is taught new operations.

A kernel calls dozens of small helpers (`core.arithmetic.inline`). numba alone would optimise each
helper and make machine code for it, and then do both again inside each caller. Here a helper is
only translated to LLVM's language, and LLVM works once, on the whole kernel.
"""

import copy
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import llvmlite.binding as llvm
from llvmlite.ir import IRBuilder, Value
from numba.core import compiler, types
from numba.core.base import BaseContext
from numba.core.codegen import JITCodeLibrary
from numba.core.errors import TypingError
from numba.core.registry import cpu_target
from numba.core.typed_passes import NopythonRewrites
from numba.core.types import Type
from numba.core.typing import Signature
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.core.untyped_passes import InlineClosureLikes
from numba.core.utils import OPERATORS_TO_BUILTINS
from numba.extending import lower_builtin

from ludo_env.core.arithmetic import NEW_HELPERS, Function

OPTIONS: dict[str, Any] = {"nopython": True, "_nrt": False, "error_model": "numpy"}
"""No reference counting, and no check for division by zero."""

KERNEL_OPTIONS = OPTIONS | {"nogil": True, "no_cfunc_wrapper": True}

Context: TypeAlias = BaseContext
Values: TypeAlias = Sequence[Value]
Operation: TypeAlias = tuple[Signature, Callable[[Context, IRBuilder, Signature, Values], Value]]
"""A signature, and the function that emits the LLVM instructions for it."""


def machine_code_for(function: Callable[..., Any]) -> Callable[[Function], Function]:
    """Decorate what a call to `function` means inside a kernel.

    The decorated function takes the types of the call's arguments, and returns an `Operation`.
    """

    def register(operation_for: Function) -> Function:
        class Template(AbstractTemplate):
            key = function

            def generic(self, args: tuple[Type, ...], kws: dict[str, Type]) -> Signature:
                parameters = inspect.signature(function)
                signature, _ = operation_for(*parameters.bind(*args, **kws).args)
                return signature.replace(pysig=parameters)

        def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
            _, emit_instructions = operation_for(*signature.args)
            return emit_instructions(context, builder, signature, args)

        infer_global(function, types.Function(Template))
        lower_builtin(function, types.VarArg(types.Any))(emit)
        return operation_for

    return register


class Pipeline(compiler.CompilerBase):
    """numba's own steps, but for two slow ones: for inner functions, and for array expressions."""

    def __init__(self, *arguments: Any) -> None:
        while NEW_HELPERS:
            function, is_inline = NEW_HELPERS[-1]
            machine_code_for(function)(functools.partial(_call_to_helper, function, is_inline))
            NEW_HELPERS.remove((function, is_inline))  # Last, so that Ctrl-C cannot lose it.
        super().__init__(*arguments)
        typing = copy.copy(self.state.typingctx)  # A user's own numba code keeps the original.
        typing.resolve_value_type = _type_of_value
        self.state.typingctx = typing
        self.state.targetctx.typing_context = typing

    def define_pipelines(self) -> list[Any]:
        state = self.state
        if state.library is None:
            state.library = _Library(state.targetctx.codegen(), state.func_id.func_qualname)
            state.library.enable_object_caching()
        steps = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        unused = InlineClosureLikes, NopythonRewrites
        steps.passes = [(step, text) for step, text in steps.passes if step not in unused]
        steps.finalize()
        return [steps]


def _type_of_value(value: object) -> Type:
    if inspect.isbuiltin(value) and value in OPERATORS_TO_BUILTINS:
        return _type_of_operator(value)
    return cpu_target.typing_context.resolve_value_type(value)


@functools.cache
def _type_of_operator(operator: Callable[..., Any]) -> Type:
    return _Operator(cpu_target.typing_context.resolve_value_type(operator).templates)


class _Operator(types.Function):
    """An operator that remembers its result types. numba would search anew for each `a + b`."""

    def __init__(self, templates: Sequence[type]) -> None:
        super().__init__(templates)
        self._answers: dict[tuple[Type, ...], Signature | TypingError] = {}

    def get_call_type(self, context: object, args: Sequence[Type], kws: object) -> Signature:
        kinds = tuple(args)
        if kinds not in self._answers:
            try:
                self._answers[kinds] = super().get_call_type(context, args, kws)
            except TypingError as error:
                self._answers[kinds] = error
        answer = self._answers[kinds]
        if isinstance(answer, TypingError):
            raise answer.with_traceback(None)
        return answer


def optimise(module: Any, machine: Any) -> None:
    """Run LLVM's usual passes. numba would add a round that keeps some loops from vectorising."""
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization = True
    options.slp_vectorization = False
    builder = llvm.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)


class _Library(JITCodeLibrary):
    """A function in LLVM's language, with a list of all the functions that it needs."""

    def add_linking_library(self, library: Any) -> None:
        library._ensure_finalized()
        needed = [library]
        if isinstance(library, _HelperLibrary):
            needed += library._linking_libraries
        # The linker drops a function that nothing calls yet, so callers must come first.
        others = [each for each in self._linking_libraries if each not in needed]
        self._linking_libraries: list[Any] = others + needed

    def _optimize_functions(self, module: Any) -> None:
        """Leave it to the optimisation of the whole kernel."""
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        optimise(self._final_module, self._codegen._tm)


class _HelperLibrary(_Library):
    def finalize(self) -> None:
        """Neither link, nor optimise, nor make machine code."""
        self._finalized = True


def _call_to_helper(function: Callable[..., Any], is_inline: bool, *kinds: Type) -> Operation:
    helper = _translated(function, is_inline, tuple(map(_general_type, kinds)))

    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        context.add_linking_libs([helper.library])
        return context.call_internal(builder, helper.fndesc, signature, args)

    return helper.signature, emit


def _general_type(kind: Type) -> Type:
    """All signed integers are passed as 64 bits, so that one translation serves them all."""
    kind = types.unliteral(kind)
    return types.int64 if kind in types.signed_domain else kind


@functools.cache
def _translated(function: Callable[..., Any], is_inline: bool, kinds: tuple[Type, ...]) -> Any:
    options = {"forceinline": is_inline, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    flags = compiler.Flags()
    cpu_target.options.parse_as_flags(flags, OPTIONS | options)
    flags.no_compile = True
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = _HelperLibrary(target.codegen(), function.__qualname__)
    return Pipeline(typing, target, library, kinds, None, flags, {}).compile_extra(function)


def llvm_text(function: Callable[..., Any], kinds: tuple[Type, ...]) -> str:
    """A function with all its helpers, before any optimisation, to compile for other processors."""
    library = _translated(function, False, kinds).library
    module = library._final_module.clone()
    for needed in library._linking_libraries:
        module.link_in(needed._get_module_for_linking(), preserve=True)
    return str(module)
