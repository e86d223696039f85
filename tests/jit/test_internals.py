"""numba and llvmlite still have, and still honour, what `jit/internals.py` takes from them."""

import re

import numba
import numpy as np
from numba.core import event

from stream_gnm.jit import internals, prefetch, scratch
from stream_gnm.jit.sources import PACKAGE


def total(values):
    prefetch(values, 1)
    copy = scratch((2, 3), np.float32)
    for i in range(2):
        for j in range(3):
            copy[i, j] = values[i, j]
    return copy[0, 2] + 10 * copy[1, 0]


def first(pair):
    return pair[0][0]


def machine_code(options):
    compiled = internals.compiled(first, options)
    compiled.compile((numba.typeof((np.ones(1),)),))
    return compiled.inspect_llvm(compiled.signatures[0])


def test_no_other_file_imports_numba_or_llvmlite():
    imports = re.compile(rb"^\s*(from|import) (numba|llvmlite)", re.MULTILINE)
    users = [file for file in PACKAGE.rglob("*.py") if imports.search(file.read_bytes())]
    assert sorted(users) == [PACKAGE / "jit/internals.py", PACKAGE / "jit/vectors.py"]


def test_each_option_does_its_job():
    usual = machine_code({})
    assert "NRT_" not in machine_code(internals.NO_REFERENCE_COUNTS) and "NRT_" in usual
    assert "@cfunc." not in machine_code(internals.NO_C_WRAPPER) and "@cfunc." in usual
    assert "cpython" not in machine_code(internals.NO_PYTHON_WRAPPER) and "cpython" in usual
    assert "alwaysinline" in machine_code(internals.ALWAYS_INLINED)


def test_the_intrinsics_work_in_a_kernel_that_is_kept_where_asked(tmp_path):
    before = numba.config.CACHE_DIR
    compiled = internals.compiled_into(tmp_path, total, internals.NO_REFERENCE_COUNTS)
    assert compiled(np.arange(6.0).reshape(2, 3)) == 32
    assert "llvm.prefetch" in compiled.inspect_llvm(compiled.signatures[0])
    assert {file.suffix for file in tmp_path.glob("*/*")} == {".nbi", ".nbc"}
    assert before == numba.config.CACHE_DIR


def test_a_listener_hears_our_kernels_alone_and_not_their_helpers():
    heard = []

    class Listener(internals.CompileListener):
        def started(self, function):
            heard.append(function.__name__)

        def ended(self):
            heard.append("ended")

    inner = numba.njit(lambda x: x)

    def outer(x):
        return inner(x)

    outer.__module__ = inner.py_func.__module__ = "stream_gnm.probe"
    with event.install_listener("numba:compile", Listener()):
        numba.njit(outer)(1)
        numba.njit(lambda x: x)(1)
    assert heard == ["outer", "ended"]


def test_llvm_knows_the_limit_on_unrolling(capfd):
    internals.limit_unrolling(2**31)
    assert capfd.readouterr().err == ""
