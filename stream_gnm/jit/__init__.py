"""How kernels are compiled, and where the result is kept."""

import hashlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from llvmlite import binding, ir
from numba.core import cgutils, event, types
from numba.extending import intrinsic

from stream_gnm.jit.cache import cache_root
from stream_gnm.jit.progress import CompileProgress

Function = TypeVar("Function", bound=Callable[..., Any])

# numba's stubs leave out its settings and its rarer options.
_njit: Any = numba.njit
_config: Any = numba.config

_OPTIONS = {
    # Reordered sums let loops vectorise. NaN and infinity keep their meaning.
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
    "nogil": True,
    "no_cfunc_wrapper": True,
}

# numba notices edits to a kernel's own file only, so files that lend helpers or constants to
# kernels elsewhere are part of the cache's name.
_LENDERS = [
    "jit/*.py",
    "cells/contract.py",
    "cells/readout.py",
    "core/durations.py",
    "grid/*.py",
    "gates/hardness.py",
    "prepare/history.py",
    "prepare/past.py",
    "seasons/profiles.py",
    "prepare/screening.py",
]


def _cache_directory() -> str:
    package = Path(__file__).parents[1]
    lenders = sorted(path for pattern in _LENDERS for path in package.glob(pattern))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in lenders))
    return str(cache_root() / digest.hexdigest()[:12])


_CACHE_DIRECTORY = _cache_directory()


class _VectoriseShortLoops(event.Listener):
    """LLVM unrolls a short loop of known length, and then no longer vectorises it.

    The limit on unrolling is global, so it is set only while this package's code compiles.
    """

    depth = 0

    def on_start(self, started: event.Event) -> None:
        self.depth += 1
        if self.depth == 1 and started.data["dispatcher"].__module__.startswith("stream_gnm."):
            binding.set_option("", "-unroll-full-max-count=8")

    def on_end(self, ended: event.Event) -> None:
        self.depth -= 1
        if self.depth == 0:
            binding.set_option("", f"-unroll-full-max-count={2**31}")


event.register("numba:compile", CompileProgress())
event.register("numba:compile", _VectoriseShortLoops())


def _cached(function: Function, **options: Any) -> Function:
    host_directory, _config.CACHE_DIR = _config.CACHE_DIR, _CACHE_DIRECTORY
    try:
        return _njit(cache=True, **_OPTIONS, **options)(function)
    finally:
        _config.CACHE_DIR = host_directory


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the result on disk."""
    return _cached(function)


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates only by `scratch`, and so pays for no reference counting."""
    return _cached(function, _nrt=False)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    # Left as a call, a helper would round differently in the process that compiled it.
    return _njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


def _scratch(_: Any, shape: Any, dtype: Any) -> Any:
    """`scratch(shape, dtype)`: an uninitialised array of constant shape on the kernel's stack."""
    axes = getattr(shape, "types", [shape])
    sizes = [axis.literal_value for axis in axes]
    array_type = types.Array(dtype.dtype, len(sizes), "C")

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        item = context.get_data_type(array_type.dtype)
        item_size = context.get_abi_sizeof(item)
        strides = [item_size * math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
        array = context.make_array(array_type)(context, builder)
        context.populate_array(
            array,
            data=cgutils.alloca_once(builder, item, size=math.prod(sizes)),
            shape=[cgutils.intp_t(size) for size in sizes],
            strides=[cgutils.intp_t(stride) for stride in strides],
            itemsize=item_size,
            meminfo=None,
        )
        return array._getvalue()

    return array_type(shape, dtype), generate


scratch: Any = intrinsic(prefer_literal=True)(_scratch)


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """`prefetch(array, index)`: start bringing all of `array[index]` into the processor's cache."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        view = context.make_array(array)(context, builder, arguments[0])
        size, int32 = builder.extract_value(view.strides, 0), ir.IntType(32)
        start = cgutils.pointer_add(
            builder, view.data, builder.mul(size, arguments[1]), cgutils.voidptr_t
        )
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        with cgutils.for_range_slice(builder, size.type(0), size, size.type(64)) as (offset, _):
            builder.call(function, [builder.gep(start, [offset]), int32(0), int32(3), int32(1)])

    return types.void(array, types.intp), generate


prefetch: Any = intrinsic(_prefetch)
