import re
from collections import Counter
from datetime import timedelta
from pathlib import Path

import pytest

from docs import generate
from stream_gnm.cli.config import Settings, read_settings
from stream_gnm.core.errors import UserError
from stream_gnm.formats import Decoder

CONFIGS = Path(__file__).parents[2] / "configs"


@pytest.fixture
def read(tmp_path, monkeypatch):
    def read(text="", env=None, **flags):
        path = tmp_path / "settings.toml"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        for name, value in (env or {}).items():
            monkeypatch.setenv(f"STREAM_GNM_{name}", value)
        return read_settings(path, **flags)

    return read


def test_flags_override_variables_which_override_the_file(read):
    text = "horizon = 1\nrmse_window = 1\nmax_series = 1"
    settings = read(text, {"HORIZON": "2", "RMSE_WINDOW": "2"}, horizon="3", rmse_window=None)
    assert (settings.horizon, settings.rmse_window, settings.max_series) == (3, 2, 1)


def test_a_duration_in_one_source_uses_the_step_in_another(read):
    settings = read('step = "15m"', horizon="4h")
    assert (settings.horizon, settings.step) == (16, timedelta(minutes=15))


def test_lists_and_tables_in_variables(read):
    env = {"LEVELS": "80, 95", "INPUT": '["a"]', "JSON__VALUE": "x,y", "HTTP": "[::1]:80"}
    settings = read('[json]\nseries = "id"', env)
    assert (settings.levels, settings.input, settings.http) == ((80, 95), ("a",), "[::1]:80")
    assert (settings.json_paths.series, settings.json_paths.value) == ("id", ("x", "y"))


def test_a_whole_table_in_a_variable_replaces_the_files(read):
    env = {"JSON": '{"value": "x", "name": "n"}', "JSON__NAME": "m"}
    paths = read('[json]\nseries = "id"', env).json_paths
    assert (paths.series, paths.value, paths.name) == ("series", ("x",), "m")


def test_a_clients_property_stays_text(read):
    assert read(env={"CLIENT__CLIENT_RACK": "[a,b"}).client == {"client.rack": "[a,b"}


def test_settings_built_in_code_ignore_the_variables(read):
    assert read(env={"HORIZON": "2"}).horizon != Settings().horizon


def test_a_variable_can_name_the_file(tmp_path, monkeypatch):
    (tmp_path / "a.toml").write_text("horizon = 7")
    monkeypatch.setenv("STREAM_GNM_CONFIG", str(tmp_path / "a.toml"))
    assert read_settings(None).horizon == 7


def test_the_variables_of_a_kubernetes_service_are_ignored(read):
    names = [
        "PORT",
        "SERVICE_HOST",
        "SERVICE_PORT",
        "PORT_80_TCP",
        "SERVE_PORT",
        "SERVE_SERVICE_HOST",
    ]
    assert read(env=dict.fromkeys(names, "tcp://service:80")) == Settings()


def test_a_file_saved_by_notepad(read):
    assert read("\ufeffhorizon = 7\r\n").horizon == 7


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"text": "horizn = 5"}, "did you mean 'horizon'"),
        ({"text": '[json]\nvalu = "a"'}, "json: unknown setting 'valu'; did you mean 'value'"),
        ({"text": '[[series]]\n[[series]]\nfill = "x"'}, "settings.toml: series[1].fill: "),
        ({"text": "horizon = "}, "is not valid TOML"),
        ({"text": "horizon = 5".encode("utf-16")}, "save it as UTF-8"),
        ({"env": {"HORIZN": "5"}}, "did you mean STREAM_GNM_HORIZON?"),
        ({"env": {"RMSE_WINDOW": "0"}}, "STREAM_GNM_RMSE_WINDOW: "),
        ({"env": {"LEVELS": "[80"}}, "STREAM_GNM_LEVELS starts like JSON"),
        ({"env": {"GROUP": "[", "JSON__TAGS": "["}}, "STREAM_GNM_JSON__TAGS starts like JSON"),
        ({"env": {"JSON__VALU": "a"}}, "json: unknown setting 'valu'; did you mean 'value'"),
        ({"env": {"HORIZON__A": "5"}}, "horizon: "),
        ({"cells": "[arima"}, "--cells starts like JSON"),
        ({"horizon": "0"}, "--horizon: "),
        ({"format": "influxdb"}, "--format: unknown format 'influxdb'; did you mean 'influx'"),
        ({"format": "avro"}, "needs --schema-registry"),
    ],
)
def test_a_fault_is_one_line_that_names_its_source(read, given, message):
    with pytest.raises(UserError, match=re.escape(message)) as refusal:
        read(**given)
    assert "\n" not in str(refusal.value)


def test_a_missing_file(tmp_path):
    with pytest.raises(UserError, match="No such file"):
        read_settings(tmp_path / "absent.toml")


@pytest.mark.parametrize(
    "text",
    [
        'sasl_pasword = "hunter2"',
        'sasl_password = ["hunter2"]',
        'sasl_password = "hunter2',
        'sasl_password = "hunter2"',
        'schema_registry = "https://me:hunter2@registry"',
    ],
)
def test_no_refusal_shows_a_secret(read, text):
    with pytest.raises(UserError) as refusal:
        read(text)
    assert "hunter2" not in str(refusal.value)


def test_no_folder_overrides_the_keys_or_checks_of_another():
    names = Counter()
    for model in generate.SECTIONS.values():
        checks = model.__pydantic_decorators__
        names.update([*model.model_fields, *checks.field_validators, *checks.model_validators])
    assert {name for name, count in names.items() if count > 1} == {"_refuse_unknown_keys"}
    assert set(Settings.model_fields) <= set(names)


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("*.toml")), ids=lambda path: path.name)
def test_examples_load_and_read_the_message_in_their_heading(path, monkeypatch):
    if "STREAM_GNM_SASL_PASSWORD" in path.read_text():
        monkeypatch.setenv("STREAM_GNM_SASL_PASSWORD", "secret")
    settings = read_settings(path)
    assert settings != Settings()
    if path.stem in ("sensors", "prometheus", "telegraf"):
        message = "".join(re.findall(r"^#   (.*)", path.read_text(), re.MULTILINE))
        decoded = Decoder(settings).decode([message.encode()])
        assert decoded.readings
        assert not decoded.rejected


def test_generated_pages_are_current():
    for path, text in generate.pages().items():
        assert path.read_text(encoding="utf-8") == text, f"{path.name} is stale: run `make docs`"
