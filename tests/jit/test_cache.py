import os
import shutil
import subprocess
import sys
import time

import grimp
import pytest

from stream_gnm.jit.cache import KEPT_UNUSED_SECONDS, PREFIX
from stream_gnm.jit.sources import PACKAGE, sources_of

pytestmark = pytest.mark.slow

PROBE = {
    "constant": "OFFSET = 1",
    "record": "import numpy as np\nKIND = np.dtype(np.int8)",
    "lender": """
from stream_gnm.core import (
    constant,
)
from stream_gnm.jit import helper

@helper
def shifted(x):
    return x + constant.OFFSET
""",
    "probe": """
import numpy as np
from stream_gnm.core.lender import shifted
from stream_gnm.core.record import KIND
from stream_gnm.jit import kernel

@kernel
def probe(x):
    return shifted(x) * np.zeros(1, KIND).itemsize
""",
}


class Installation:
    """A copy of the package with a small kernel added."""

    def __init__(self, folder, cache):
        self.folder, self.cache = folder, cache
        for part in ("core", "jit"):
            shutil.copytree(PACKAGE / part, folder / "stream_gnm" / part)
        (folder / "stream_gnm/__init__.py").touch()
        for name, text in PROBE.items():
            self.write(name, text)

    def write(self, name, text):
        (self.folder / f"stream_gnm/core/{name}.py").write_text(text)

    def run(self, module="stream_gnm.core.probe"):
        """The kernel's result, and whether it had to be compiled."""
        script = f"from {module} import probe; print(probe(1), len(probe.stats.cache_misses))"
        env = os.environ | {"NUMBA_CACHE_DIR": str(self.cache), "PYTHONPATH": str(self.folder)}
        out = subprocess.check_output(
            [sys.executable, "-B", "-c", script], cwd=self.folder, env=env
        )
        result, compiled = map(int, out.split())
        return result, bool(compiled)


@pytest.fixture
def installed(tmp_path):
    return Installation(tmp_path / "one", tmp_path / "cache")


def test_an_edit_to_any_lender_recompiles_and_any_other_edit_does_not(installed):
    assert installed.run() == (2, True)
    installed.write("unrelated", "A = 1")
    assert installed.run() == (2, False)
    installed.write("constant", "OFFSET = 2")
    assert installed.run() == (3, True)
    installed.write("lender", PROBE["lender"].replace("x +", "5 * x +"))
    assert installed.run() == (7, True)
    installed.write("record", PROBE["record"].replace("int8", "int16"))
    assert installed.run() == (14, True)


def test_a_users_kernel_recompiles_when_the_package_changes(installed):
    (installed.folder / "mine.py").write_text(PROBE["probe"])
    assert installed.run("mine") == (2, True)
    installed.write("constant", "OFFSET = 2")
    assert installed.run("mine") == (3, True)


def test_only_kernels_that_have_long_gone_unused_are_removed(installed, tmp_path):
    other = Installation(tmp_path / "two", installed.cache)
    installed.run()
    abandoned, foreign = installed.cache / (PREFIX + "0" * 16), installed.cache / "another_program"
    abandoned.mkdir(), foreign.mkdir()
    for folder in installed.cache.iterdir():
        os.utime(folder, (0, time.time() - KEPT_UNUSED_SECONDS - 1))

    compiled = [each.run()[1] for each in (installed, other, installed)]
    assert compiled == [False, True, False]
    assert (abandoned.exists(), foreign.exists()) == (False, True)


def test_the_sources_of_each_module_hold_all_that_the_import_linter_finds():
    def file_of(module):
        place = PACKAGE.parent.joinpath(*module.split("."))
        return place / "__init__.py" if place.is_dir() else place.with_suffix(".py")

    graph = grimp.build_graph("stream_gnm", cache_dir=None)
    for module in graph.modules:
        imported = set(map(file_of, graph.find_upstream_modules(module)))
        assert imported <= sources_of(file_of(module)), module
