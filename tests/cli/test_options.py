"""Every flag of every command reaches the setting of its name."""

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from stream_gnm.cli.app import COMMANDS, app
from stream_gnm.cli.config import Settings

REQUIRED = {name: ["a.csv"] for name in ("warm", "forecast", "backtest")}
REQUIRED["replay"] = ["a.csv", "--topic", "t"]
NOT_SETTINGS = {"train": {"output"}}


@pytest.fixture
def flags_of(monkeypatch):
    """What a command line hands to the settings."""

    class Loaded(Exception):
        pass

    def load(config, **flags):
        raise Loaded(flags)

    monkeypatch.setattr("stream_gnm.cli.config.load_settings", load)
    monkeypatch.setattr("signal.signal", lambda *arguments: None)

    def flags_of(command, *arguments):
        result = CliRunner().invoke(app, [command, *REQUIRED.get(command, []), *arguments])
        assert isinstance(result.exception, Loaded), result.output
        return result.exception.args[0]

    return flags_of


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_passes_on_each_flag_that_is_a_setting(command, flags_of):
    parameters = {one.name: one for one in get_command(app).commands[command].params}
    names = parameters.keys() & Settings.model_fields.keys() - NOT_SETTINGS.get(command, set())
    arguments = []
    for name in names:
        arguments += [parameters[name].opts[0], *([] if parameters[name].is_flag else ["1"])]
    flags = flags_of(command, *arguments)
    assert {name for name, value in flags.items() if value in (1, "1", ["1"])} == names != set()


@pytest.mark.parametrize("command", ["run", "warm"])
def test_topics_may_be_repeated_and_listed(command, flags_of):
    assert flags_of(command, "--input", "a,b", "--input", "c")["input"] == "a,b,c"
    assert flags_of(command)["input"] is None
