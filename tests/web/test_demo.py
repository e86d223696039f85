import io
import random
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress
from itertools import islice
from threading import Event

import pytest
from rich.console import Console

from stream_gnm.demo import feed, show
from stream_gnm.demo.sensors import SENSORS
from stream_gnm.web.settings import DASHBOARD_ADDRESS, Address
from tests.support import COMMAND
from tests.web.support import eventually, get, get_json

pytestmark = pytest.mark.slow


def test_it_runs_with_its_port_taken_and_stops_cleanly_at_ctrl_c():
    with ExitStack() as stack:
        with suppress(OSError):  # taken already
            stack.enter_context(socket.create_server(Address.parse(DASHBOARD_ADDRESS)))
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        demo = stack.enter_context(subprocess.Popen([*COMMAND, "demo"], **pipes))
        stack.callback(demo.kill)
        url = demo.stdout.readline().removeprefix("Dashboard: ").strip()
        table = ""
        while "forecasts. Dashboard" not in table:
            table += (line := demo.stdout.readline())
            assert line, demo.stderr.read()

        assert DASHBOARD_ADDRESS not in url
        assert all(sensor.name in table for sensor in SENSORS)
        assert "\x1b" not in table
        rows = {row["series"]: row for row in get_json(f"{url}/api/series")["series"]}
        assert rows["equation-9"]["rmse"] < 1.5  # its noise is 1
        eventually(lambda: get_json(f"{url}/api/alerts?q=disk-filling")["matched"])
        assert get_json(f"{url}/api/alerts?q=knock")["matched"]
        assert "stream_gnm_commits_total" in get(f"{url}/metrics")[1]

        demo.send_signal(signal.SIGINT)
        _, errors = demo.communicate(timeout=60)
    assert (demo.returncode, errors) == (0, "")


def test_on_a_terminal_the_table_is_redrawn_until_the_time_is_up(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen = io.StringIO()
    terminal = Console(file=screen, force_terminal=True, force_interactive=True, width=120)
    monkeypatch.setattr(show, "Console", lambda: terminal)
    monkeypatch.setattr(feed, "HISTORY_STEPS", 30)
    show.Demo("127.0.0.1:0").run(0.6, Event())
    assert screen.getvalue().count("water-flow") >= 2
    assert "█" in screen.getvalue()


def test_the_sensors_never_run_out():
    for sensor in SENSORS:
        values = list(islice(sensor.signal(random.Random(0)), 10_000))
        assert len(values) == 10_000
        assert max(values[-500:]) > min(values[-500:]), sensor.name
