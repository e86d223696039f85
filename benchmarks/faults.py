"""Twenty faults under load on a real broker, with each client."""

import logging
import random
from collections import Counter

from benchmarks.harness import Result
from tests.kafka.broker import Broker
from tests.kafka.faults import Trial

FAULTS = ["kill"] * 7 + ["freeze"] * 5 + ["join"] * 3 + ["leave"] * 3 + ["restart_broker"] * 2

log = logging.getLogger(__name__)


def measure(quick: bool) -> list[Result]:
    return [line for client in ("kafka-python", "confluent") for line in trial(client, quick)]


def trial(client: str, quick: bool, seed: int = 0) -> list[Result]:
    faults = sorted(set(FAULTS)) if quick else random.Random(seed).sample(FAULTS, len(FAULTS))
    with Broker() as broker, Trial(broker, client, seed) as run:
        run.join()
        for fault in faults:
            run.let_flow()
            log.info("%s: %s", client, fault)
            getattr(run, fault)()
        run.let_flow()
        due, published = run.verdict()
    return [
        Result(
            f"{client}, {len(faults)} faults: wrong of {sum(map(len, expected.values())):,} {what}",
            _wrong(expected, got),
            "messages",
            at_most=0,
        )
        for what, expected, got in zip(("forecasts", "alerts"), due, published, strict=True)
    ] + [Result(f"{client}, {len(faults)} faults: peak memory of a worker", run.peak_mib, "MiB")]


def _wrong(expected: dict[str, list[bytes]], got: dict[str, list[bytes]]) -> int:
    """Messages that are lost, repeated or different; or else series that are out of order."""
    balance = Counter(row for rows in expected.values() for row in rows)
    balance.subtract(row for rows in got.values() for row in rows)
    return sum(map(abs, balance.values())) or sum(got[name] != expected[name] for name in got)
