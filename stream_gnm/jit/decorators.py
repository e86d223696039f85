"""The three ways in which a function is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

from stream_gnm.jit import internals
from stream_gnm.jit.cache import folder_for
from stream_gnm.jit.progress import CompileProgress

Function = TypeVar("Function", bound=Callable[..., Any])

LONGEST_UNROLLED_LOOP, NO_LIMIT = 8, 2**31

_OPTIONS: dict[str, Any] = {
    # Reordered sums let loops vectorise. NaN and infinity keep their meaning.
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
    "nogil": True,
    **internals.NO_C_WRAPPER,
}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the result on disk."""
    return internals.compiled_into(folder_for(function), function, _OPTIONS)


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates only by `scratch`, and so pays for no reference counting."""
    options = _OPTIONS | internals.NO_REFERENCE_COUNTS
    return internals.compiled_into(folder_for(function), function, options)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    # Left as a call, a helper would round differently in the process that compiled it.
    options = _OPTIONS | internals.NO_PYTHON_WRAPPER | internals.ALWAYS_INLINED
    return internals.compiled(function, options)


class _VectoriseShortLoops(internals.CompileListener):
    """LLVM unrolls a short loop of known length, and then no longer vectorises it.

    The limit on unrolling is global, so it is set only while this package's code compiles.
    """

    def started(self, function: Callable[..., Any]) -> None:
        internals.limit_unrolling(LONGEST_UNROLLED_LOOP)

    def ended(self) -> None:
        internals.limit_unrolling(NO_LIMIT)


CompileProgress().register()
_VectoriseShortLoops().register()
