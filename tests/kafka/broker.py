"""A real Apache Kafka for tests and benchmarks, from `deploy/kafka/start`."""

import atexit
import functools
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support import need_program

START = Path(__file__).parents[2] / "deploy" / "kafka" / "start"


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


class Broker:
    """One node on loopback. `settings` may use {port}, {controller}, {secure} and {mutual}."""

    def __init__(self, settings=None, plugins=""):
        need_program("java")
        need_program("mvn")
        self.port, self._controller, self.secure_port, self.mutual_port = free_ports(4)
        self.address = f"127.0.0.1:{self.port}"
        self.directory = Path(tempfile.mkdtemp(prefix="kafka-"))
        self._settings = settings or {}
        self._environment = os.environ | {"CLASSPATH": str(plugins)}
        self._process = None

    def start(self):
        ports = {"port": self.port, "controller": self._controller, "secure": self.secure_port}
        ports["mutual"] = self.mutual_port
        command = [START, "--port", self.port, "--dir", self.directory]
        command += ["--controller-port", self._controller]
        for key, value in self._settings.items():
            command += ["--set", f"{key}={str(value).format(**ports)}"]
        log = self.directory / "broker.log"
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                map(str, command), stdout=output, stderr=output, env=self._environment
            )
        deadline = time.monotonic() + 300
        while self._process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return self
            time.sleep(0.1)
        self.kill()
        raise RuntimeError(f"Kafka did not start:\n{log.read_text()[-3000:]}")

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.directory, ignore_errors=True)


@functools.cache
def shared_broker():
    """The broker of this process. Its users keep apart by the names of their topics."""
    broker = Broker()
    atexit.register(broker.__exit__)
    return broker.start()
