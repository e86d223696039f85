"""All that the package takes from numba and llvmlite beyond their stable interfaces.

This and `vectors.py` are the files to check against a new release of either.
"""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import cgutils, event, types
from numba.extending import intrinsic

CACHE_LINE = 64  # bytes

# numba's stubs leave out its settings and its rarer options.
_njit: Any = numba.njit
_config: Any = numba.config

NO_C_WRAPPER = {"no_cfunc_wrapper": True}
NO_PYTHON_WRAPPER = {"no_cpython_wrapper": True}
NO_REFERENCE_COUNTS = {"_nrt": False}
ALWAYS_INLINED = {"forceinline": True}


def compiled(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    return _njit(**options)(function)


def compiled_into(folder: Path, function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """numba has one cache folder for a whole process, and reads it when a function is decorated."""
    host_folder, _config.CACHE_DIR = _config.CACHE_DIR, str(folder)
    try:
        return compiled(function, options | {"cache": True})
    finally:
        _config.CACHE_DIR = host_folder


def limit_unrolling(longest_loop: int) -> None:
    """Set how long a loop LLVM may unroll in full, for the whole process."""
    binding.set_option("", f"-unroll-full-max-count={longest_loop}")


class CompileListener(event.Listener):
    """Hears each of this package's kernels compile, but not the helpers that compile inside it."""

    _depth = 0
    _is_ours = False

    def started(self, function: Callable[..., Any]) -> None:
        pass

    def ended(self) -> None:
        pass

    def register(self) -> None:
        event.register("numba:compile", self)

    def on_start(self, started: event.Event) -> None:
        self._depth += 1
        if self._depth == 1:
            function = started.data["dispatcher"].py_func
            self._is_ours = function.__module__.startswith("stream_gnm.")
            if self._is_ours:
                self.started(function)

    def on_end(self, ended: event.Event) -> None:
        self._depth -= 1
        if self._depth == 0 and self._is_ours:
            self.ended()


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
        line = size.type(CACHE_LINE)
        read, keep_near, of_data = int32(0), int32(3), int32(1)
        with cgutils.for_range_slice(builder, size.type(0), size, line) as (offset, _):
            builder.call(function, [builder.gep(start, [offset]), read, keep_near, of_data])

    return types.void(array, types.intp), generate


prefetch: Any = intrinsic(_prefetch)
