"""Whether a worker's memory stays flat under load: `python -m benchmarks.soak [MINUTES]`. Linux."""

import time

import numpy as np
import typer

from benchmarks.kafka_bench import Bench
from tests.support import memory_mib


def main(
    minutes: float = typer.Argument(20),
    client: str = "kafka-python",
    series: int = 1000,
    rate: int = typer.Option(2000, help="Readings a second."),
) -> None:
    """Fails if the last quarter of the run holds 3% more memory than the second."""
    bench = Bench(client, series, history=2100, steps=5000)
    with bench.process() as worker:
        bench.await_output()
        started, sizes = time.monotonic(), []
        for tick in range(round(minutes * 600)):
            time.sleep(max(started + tick / 10 - time.monotonic(), 0))
            bench.send(rate // 10)
            if worker.poll() is not None:
                raise SystemExit("the worker stopped")
            sizes.append(memory_mib(worker.pid))
            if tick % 600 == 0:
                print(f"minute {tick // 600}: {sizes[-1]:.0f} MiB", flush=True)
        behind = bench.await_output()
    _, early, _, late = (float(np.median(part)) for part in np.array_split(sizes, 4))
    print(f"{early:.0f} MiB in the second quarter and {late:.0f} MiB in the last")
    print(f"forecasts still came {behind:.1f} s after their readings")
    raise SystemExit(late > 1.03 * early)


if __name__ == "__main__":
    typer.run(main)
