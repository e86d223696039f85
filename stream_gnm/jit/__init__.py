"""Compiling kernels with numba, and keeping the result."""

from stream_gnm.jit.decorators import helper, kernel, lean_kernel
from stream_gnm.jit.internals import prefetch, scratch

__all__ = ["helper", "kernel", "lean_kernel", "prefetch", "scratch"]
