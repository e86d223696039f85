import io
import json
import re
import shlex
import signal
import subprocess
from pathlib import Path
from subprocess import PIPE

import jsonschema
import numpy as np
import pytest

from stream_gnm import Engine
from stream_gnm.cli.config import Settings
from stream_gnm.cli.piping import Pipe
from stream_gnm.core.errors import UserError
from stream_gnm.formats import ForecastMessage, read_forecast
from stream_gnm.formats.messages import json_schema
from tests.formats.producers import PRODUCERS, START, as_stream, mock_registry, plain, prometheus
from tests.support import COMMAND, run_cli

pytestmark = pytest.mark.slow

NOISE = np.random.default_rng(0).normal(size=300)
READINGS = [
    (f"pump-{i % 3}", START + 60 * (i // 3), float(20 + np.sin(i / 20) + noise))
    for i, noise in enumerate(NOISE)
]
LINES = [plain(*reading) + b"\n" for reading in READINGS]


def piped(stream, stamp=False, **settings):
    forecasts, alerts = io.BytesIO(), io.BytesIO()
    Pipe(Settings(**settings), forecasts, alerts, stamp).run(io.BytesIO(stream))
    return [list(map(json.loads, out.getvalue().splitlines())) for out in (forecasts, alerts)]


@pytest.fixture(scope="module")
def expected():
    return piped(b"".join(LINES))[0]


def test_pipe_states_the_times_of_months():
    [message], _ = piped(plain("sales", 1798761600, 1.0) + b"\n", step="1mo", horizon=2)
    assert message["times"] == ["2027-02-01T00:00:00Z", "2027-03-01T00:00:00Z"]


def test_pipe_publishes_the_engines_own_figures(expected):
    names, seconds, values = zip(*READINGS, strict=True)
    out = Engine().update(names, np.array(seconds, "datetime64[s]"), values)
    assert [message["series"] for message in expected] == list(names)
    assert [message["mean"] for message in expected] == out.mean.tolist()
    assert expected[-1]["upper"]["90"] == out.upper[-1, 0].tolist()
    for message in expected[0], expected[-1]:
        jsonschema.validate(message, json_schema(ForecastMessage))


@pytest.mark.parametrize("producer", PRODUCERS)
def test_every_format_gives_identical_forecasts(producer, expected):
    format, write = PRODUCERS[producer]
    stream = as_stream(producer, [write(*reading) for reading in READINGS])
    with mock_registry() as registry:
        assert piped(stream, format=format, schema_registry=registry.url)[0] == expected


def test_a_counter_becomes_a_rate_and_keeps_its_labels():
    lines = [prometheus("hits_total", START + 10 * i, 50.0 * i, job="web") for i in range(20)]
    last = piped(b"\n".join(lines), format="prometheus")[0][-1]
    assert (last["series"], last["metric"]) == ('hits_total{job="web"}', "hits_total")
    assert (last["labels"], last["is_rate"], last["value"]) == ({"job": "web"}, True, 5)


def test_the_last_slot_closes_when_the_input_ends():
    lines = [plain("a", START + 10 * i, 1.0) for i in range(120)]
    forecasts, _ = piped(b"\n".join(lines), step="60s", aggregate="sum")
    assert forecasts[-1]["timestamp"] >= "2027-01-02T10:19:00Z"
    assert forecasts[10]["value"] == 6


def test_a_message_without_a_time_needs_stamp():
    line = b'{"series": "a", "value": 1}'
    assert len(piped(line, stamp=True)[0]) == 1
    with pytest.raises(UserError, match="no line could be read"):
        piped(line)


def test_bad_lines_and_alerts_go_to_stderr_and_cost_nothing_else(tmp_path, expected):
    (tmp_path / "a.toml").write_text('[[alerts]]\nname = "high"\nmatch = "pump-0"\nabove = 10')
    lines = [b"\xef\xbb\xbf", *LINES[:2], b"{oops\n", b"\xff\r\n", b"\n", *LINES[2:]]
    done = run_cli(
        "pipe", "--config", tmp_path / "a.toml", "--log-format", "json", stdin=b"".join(lines)
    )
    assert done.returncode == 0
    forecasts = [json.loads(line) for line in done.stdout.splitlines()]
    assert [message["mean"] for message in forecasts] == [message["mean"] for message in expected]
    notes = [json.loads(line) for line in done.stderr.splitlines()]
    warnings = [note["message"][:7] for note in notes if note.get("level") == "WARNING"]
    assert warnings == ["line 3:", "line 4:"]
    assert [(note["rule"], note["state"]) for note in notes if "rule" in note] == [
        ("high", "firing")
    ]


def test_the_wrong_format_fails_and_names_the_right_one():
    done = run_cli("pipe", stdin="cpu,host=a idle=1 1798884000000000000\n")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.endswith("error: no line could be read as json; try --format influx\n")


def test_a_slow_input_is_answered_line_by_line_until_ctrl_c(expected):
    with subprocess.Popen(
        [*COMMAND, "pipe"], stdin=PIPE, stdout=PIPE, stderr=PIPE, bufsize=0
    ) as process:
        for line, message in zip(LINES[:12], expected, strict=False):
            process.stdin.write(line)
            assert json.loads(process.stdout.readline()) == message
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
        assert b"Traceback" not in process.stderr.read()


def test_a_closed_pipe_ends_quietly():
    with subprocess.Popen([*COMMAND, "pipe"], stdin=PIPE, stdout=PIPE, stderr=PIPE) as process:
        process.stdout.close()
        _, errors = process.communicate(b"".join(LINES))
    assert (process.returncode, errors) == (0, b"")


MANUAL = (Path(__file__).parents[2] / "docs" / "formats.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("script", re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL), ids=len)
def test_the_manuals_examples_run(script):
    script = script.replace("stream-gnm", shlex.join(COMMAND))
    done = subprocess.run(script, shell=True, capture_output=True, check=True)
    assert read_forecast(done.stdout.splitlines()[-1]).mean
    assert b"WARNING" not in done.stderr


def test_the_manuals_forecast_has_the_fields_of_a_real_one(expected):
    example = json.loads(re.findall(r"```json\n(.*?)```", MANUAL, re.DOTALL)[-1])
    assert list(example) == list(expected[-1])
