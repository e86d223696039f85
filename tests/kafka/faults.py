"""Worker processes on a real broker, under load, while things are done to them."""

import itertools
import os
import random
import signal
import subprocess
import tempfile
import threading
import time
import tomllib
import uuid
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import numpy as np

from stream_gnm.engine.engine import Engine
from stream_gnm.formats import Decoder, Encoder, encode_alert
from stream_gnm.kafka.port import connect
from stream_gnm.kafka.protocols import SESSION_SECONDS, BrokerError, partitions_of, patiently
from stream_gnm.kafka.settings import KafkaSettings, WorkerSettings
from tests.kafka.feeds import START, by_series, eventually, message, published, stream
from tests.support import COMMAND, memory_mib

SERIES = 40
CONFIG = """
partitions = 4
[[alerts]]
name = "high"
above = 58
[[alerts]]
name = "odd"
kind = "anomaly"
"""


class Trial:
    """Its methods `kill`, `freeze`, `join`, `leave` and `restart_broker` are the faults."""

    def __init__(self, broker, client, seed=0, readings_a_second=800):
        self._broker, self._client, self._rate = broker, client, readings_a_second
        self._chance = random.Random(seed)
        self._name = uuid.uuid4().hex[:8]
        self._input, self._output = f"{self._name}-in", f"{self._name}-out"
        self._workers, self._count = [], itertools.count()
        self.peak_mib = 0.0  # of any one worker
        self._fed = threading.Event()
        self._feeder = threading.Thread(target=self._feed)
        self._exit = ExitStack()

    def __enter__(self):
        self._directory = Path(self._exit.enter_context(tempfile.TemporaryDirectory()))
        (self._directory / "run.toml").write_text(CONFIG)
        settings = KafkaSettings(bootstrap=self._broker.address, kafka_client="confluent")
        self._cluster = self._exit.enter_context(closing(connect(settings)))
        self._cluster.create_topic(self._input, 3, {})
        self._feeder.start()
        self.join()
        return self

    def __exit__(self, failure, *_):
        self._fed.set()
        self._feeder.join()
        for worker in self._workers:
            worker.send_signal(signal.SIGABRT if failure else signal.SIGKILL)  # logs its stacks
            worker.send_signal(signal.SIGCONT)
            worker.wait()
        if failure:
            for log in sorted(self._directory.glob("*.log")):
                print(log.name, log.read_text()[-8000:], sep="\n")
        self._exit.close()

    def join(self):
        command = [*COMMAND, "run", "--bootstrap", self._broker.address, "--group", self._name]
        command += ["--input", self._input, "--output", self._output]
        command += ["--kafka-client", self._client, "--config", self._directory / "run.toml"]
        log = self._directory / f"{next(self._count):02}.log"
        variables = os.environ | {"PYTHONFAULTHANDLER": "1"}
        with log.open("wb") as output:
            self._workers.append(subprocess.Popen(command, stderr=output, env=variables))
        eventually(lambda: self._all_alive() and "Running" in log.read_text(), seconds=300)

    def kill(self):
        victim = self._workers.pop(self._chance.randrange(len(self._workers)))
        victim.kill()
        victim.wait()
        self.join()

    def leave(self):
        if len(self._workers) == 1:
            self.join()
        victim = self._chance.choice(self._workers)
        victim.terminate()
        assert victim.wait(60) == 0
        self._workers.remove(victim)

    def freeze(self):
        victim = self._chance.choice(self._workers)
        victim.send_signal(signal.SIGSTOP)
        time.sleep(SESSION_SECONDS + self._chance.uniform(1, 7))
        victim.send_signal(signal.SIGCONT)

    def restart_broker(self):
        self._chance.choice([self._broker.kill, self._broker.stop])()
        self._broker.start()

    def let_flow(self):
        """Wait until forecasts are being committed, and then for a moment more."""

        def written():
            partitions = partitions_of(self._cluster.topics([self._output]))
            return self._cluster.end_offsets(partitions)

        before = eventually(lambda: _or_none(written))
        eventually(
            lambda: (
                self._all_alive()
                and (now := _or_none(written))
                and all(now[partition] > before[partition] for partition in before)
            )
        )
        time.sleep(self._chance.uniform(0, 1))
        self.peak_mib = max(self.peak_mib, *(memory_mib(w.pid, peak=True) for w in self._workers))

    def verdict(self):
        """Stop the feed. The forecasts and alerts that are due, and those that were published."""
        self._fed.set()
        self._feeder.join()
        settings = WorkerSettings(**tomllib.loads(CONFIG))
        inputs = [record.value for record in stream(self._cluster, self._input)]
        result = Engine.from_settings(settings).ingest(Decoder(settings).decode(inputs).readings)
        due = (
            by_series(Encoder(settings).encode(result)),
            by_series(map(encode_alert, result.alerts)),
        )

        def caught_up():
            last = {
                name: rows[-1:] for name, rows in published(self._cluster, self._output).items()
            }
            return self._all_alive() and last == {name: rows[-1:] for name, rows in due[0].items()}

        with suppress(AssertionError):  # the comparison says more
            eventually(caught_up, pause=0.5)
        assert self._all_alive()
        topics = (self._output, f"{self._output}.alerts")
        return due, tuple(published(self._cluster, topic) for topic in topics)

    def _all_alive(self):
        codes = [worker.poll() for worker in self._workers]
        assert codes == [None] * len(codes), f"a worker gave up: {codes}"
        return True

    def _feed(self):
        noise, steps = np.random.default_rng(0), itertools.count()
        while not self._fed.is_set():
            with suppress(BrokerError), closing(patiently(self._cluster.producer)) as producer:
                while not self._fed.wait(SERIES / self._rate):
                    t = next(steps)
                    values = 50 + 10 * np.sin(t / 9 + np.arange(SERIES)) + noise.normal(size=SERIES)
                    values += 200 * (noise.random(SERIES) < 0.005)
                    second = START + 60 * t
                    named = enumerate(values.tolist())
                    batch = [(b"s%d" % n, message(f"s{n}", second, value)) for n, value in named]
                    producer.send(self._input, batch)
                    producer.flush()


def _or_none(call):
    with suppress(BrokerError):
        return call()
