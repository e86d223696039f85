import subprocess

import pytest

from stream_gnm.web import alertmanager, backlog, follower
from tests.support import need_program
from tests.web.support import Served, eventually, free_address, get


@pytest.fixture(autouse=True)
def _quick_clocks(monkeypatch):
    monkeypatch.setattr(follower, "SURVEY_SECONDS", 0.03)
    monkeypatch.setattr(follower, "RETRY_SECONDS", 0.03)
    monkeypatch.setattr(alertmanager, "TICK_SECONDS", 0.02)
    monkeypatch.setattr(alertmanager, "RETRY_SECONDS", 0.05)
    monkeypatch.setattr(backlog, "WATCH_SECONDS", 0.2)


@pytest.fixture
def served():
    with Served().running() as running:
        yield running


@pytest.fixture
def start_server(tmp_path):
    """Starts a real Prometheus or Alertmanager on loopback, and gives its URL."""
    started = []

    def start(names, config, *flags, address=None, wait=True):
        address = address or free_address()
        (tmp_path / f"{names[0]}.yml").write_text(config)
        command = [need_program(*names), f"--config.file={names[0]}.yml", "--log.level=error"]
        command += [f"--web.listen-address={address}", *flags]
        started.append(subprocess.Popen(command, cwd=tmp_path))
        eventually(lambda: not wait or get(f"http://{address}/-/ready")[0] == 200)
        return f"http://{address}"

    yield start
    for process in started:
        process.kill()
        process.wait()
