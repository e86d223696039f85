"""A thousand seeded schedules of faults on the embedded log."""

import logging
from collections import Counter

from benchmarks.harness import Result
from tests.kafka.simulation import simulate


def measure(quick: bool) -> list[Result]:
    schedules, differing, faults = 100 if quick else 1000, 0, Counter[tuple[str, str]]()
    logging.getLogger("stream_gnm").setLevel(logging.CRITICAL)  # each fault is logged
    for seed in range(schedules):
        same, met = simulate(seed)
        differing += not same
        faults += met
    name = f"simulation: {schedules:,} schedules, {faults.total():,} faults of {len(faults)} kinds"
    return [Result(name, differing, "runs that differ", at_most=0)]
