"""What the commands load, and how they start and fail."""

import json
import logging
import os
import re
import subprocess
import sys

import numba
import pytest
from numba.core import event

import stream_gnm.formats
from stream_gnm.cli.app import COMMANDS
from stream_gnm.jit import cache as kernel_cache
from stream_gnm.jit.progress import CompileProgress
from tests.formats.producers import START, iso, plain
from tests.support import run_cli

pytestmark = pytest.mark.slow

HEAVY = {"torch", "river", "statsmodels", "sklearn", "pandas", "pyarrow", "duckdb", "aiohttp"}
HEAVY |= {"kafka", "confluent_kafka", "fastavro", "opentelemetry", "urllib3"}


def run_and_list_imports(*arguments, **options):
    done = run_cli(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}, **options)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout, set(re.findall(r"^import time:.*\| +(\w+)", done.stderr, re.MULTILINE))


def test_help_lists_every_command_and_loads_no_library():
    text, imported = run_and_list_imports("--help")
    assert all(f"\n  {command} " in text for command in COMMANDS)
    assert imported & (HEAVY | {"numpy", "numba", "pydantic", "rich"}) == set()


@pytest.mark.parametrize("package", [stream_gnm, stream_gnm.formats])
def test_each_name_that_loads_on_first_use_exists(package):
    assert [getattr(package, name).__name__ for name in package.__all__] == dir(package) != []


def test_pipe_loads_no_library_that_it_does_not_use():
    _, imported = run_and_list_imports("pipe", stdin=plain("a", START, 1))
    assert imported & (HEAVY | {"numba"}) == {"numba"}


def test_forecast_loads_no_library_that_it_does_not_use(tmp_path):
    rows = [f"a,{iso(START + 60 * i)},{i}" for i in range(30)]
    (tmp_path / "a.csv").write_text("\n".join(["series,timestamp,value", *rows]))
    _, imported = run_and_list_imports("forecast", tmp_path / "a.csv")
    assert imported & HEAVY == {"duckdb"}


def test_a_failure_is_one_line():
    done = run_cli("pipe", "--gate", "best")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert done.stderr.startswith("error: --gate: ")


def test_with_json_logs_a_failure_is_json(tmp_path):
    done = run_cli("pipe", "--log-format", "json", "--alerts-file", tmp_path / "absent" / "a")
    record = json.loads(done.stderr)
    assert (done.returncode, record["level"]) == (1, "ERROR")
    assert "No such file" in record["message"]


def test_a_compile_is_reported_once_and_a_call_is_not(caplog):
    def double(x):
        return 2 * x

    double.__module__ = "stream_gnm.jit.cache"
    compiled, listener = numba.njit(double), CompileProgress()
    with (
        caplog.at_level(logging.INFO, "stream_gnm"),
        event.install_listener("numba:compile", listener),
    ):
        assert compiled(1) == 2
        assert "jit.cache.double" in caplog.text
        caplog.clear()
        assert compiled(2) == 4
    assert not caplog.text


@pytest.fixture
def unwritable_cache(tmp_path, monkeypatch):
    """The temporary folder of a user whose cache cannot be made, even by root."""
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file" / "cache"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return tmp_path / f"stream-gnm-{os.getuid()}"


def test_kernels_are_kept_in_a_private_folder_when_the_cache_is_unwritable(unwritable_cache):
    assert kernel_cache.cache_root() == kernel_cache.cache_root() == unwritable_cache
    assert unwritable_cache.stat().st_mode & 0o777 == 0o700


def test_a_folder_that_others_can_write_is_not_trusted(unwritable_cache):
    unwritable_cache.mkdir()
    unwritable_cache.chmod(0o777)
    assert kernel_cache.cache_root() != unwritable_cache


def test_ctrl_c_ends_the_program_even_if_a_library_swallows_it():
    script = """
import signal, time
from stream_gnm.cli.app import app
from stream_gnm.cli.app import main

class Swallows:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

@app.command()
def busy():
    Swallows()
    time.sleep(60)

signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""
    done = subprocess.run([sys.executable, "-c", script, "busy"], capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"")
