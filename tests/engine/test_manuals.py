"""Every example in the pages on files, cells and models runs."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest

from stream_gnm import Engine
from tests.files.samples import hours, table, write
from tests.support import run_cli

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["files.md", "custom-cells.md"])
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, table(["time", "kw"], [[t, t.hour] for t in hours(99)]), "meters.csv")
    write(tmp_path, "".join(f"{t:%Y %j %m %d %H %M} 1.5 0\n" for t in hours(9)), "station.dat")
    examples = re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S)
    assert examples
    names = {}
    for language, code in examples:
        if language == "python":
            exec(code, names)
        elif language == "toml":
            assert Engine(**tomllib.loads(code)).cells
        elif code.startswith("stream-gnm"):  # the others need a server, and have tests of their own
            done = run_cli(*shlex.split(code.partition(">")[0])[1:])
            assert done.stdout.startswith("series,"), done.stderr
    assert names["errors"]["rmse"].notna().any()


def test_the_example_of_the_models(capsys):
    exec(re.findall(r"```python\n(.*?)```", (DOCS / "models.md").read_text("utf-8"), re.S)[0], {})
    assert "[24." in capsys.readouterr().out
