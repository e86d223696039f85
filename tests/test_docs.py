"""The examples in the README and the manual run."""

import re
import runpy
import tomllib
from pathlib import Path

import pytest

from stream_gnm import Engine, check_cell, jit

ROOT = Path(__file__).parents[1]


def examples(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)
    assert found
    return found


def run_examples(page, folder):
    """From a file, since numba keeps no kernel without one."""
    script = folder / "examples.py"
    script.write_text("\n".join(examples(page, "python")), "utf-8")
    return runpy.run_path(str(script))


def test_the_readme_finds_the_day(tmp_path):
    out = run_examples("README.md", tmp_path)["out"]
    assert out.mean.shape == (200, 24)
    assert out.seasons[-1, 0] == pytest.approx(24, rel=0.01)


def test_the_python_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_examples("docs/python.md", tmp_path)["same"].names() == ["pump-7", "pump-9"]


def test_the_architecture_pages_cell_conforms(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(jit.decorators, "folder_for", lambda kernel: tmp_path)
        smooth = run_examples("docs/architecture.md", tmp_path)["Smooth"]
    check_cell(smooth())
    assert Engine(cells=[smooth()]).cells == ("smooth",)


@pytest.mark.parametrize("page", ["docs/alerts.md", "docs/time.md"])
def test_example_settings_are_accepted(page):
    for text in examples(page, "toml"):
        assert Engine(**tomllib.loads(text)).settings.series
