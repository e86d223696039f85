"""10,000 warm series at a 10 second step: what is written, and what a restart takes."""

from benchmarks.harness import Result
from benchmarks.kafka_bench import CLIENTS, Bench, step_until
from tests.kafka.broker import shared_broker
from tests.support import memory_mib

HISTORY = 2100  # fills the rings, so that checkpoints are as large as they get
LIVE_STEPS = 200  # more than a whole sweep, so that the replay is as long as it gets


def measure(quick: bool) -> list[Result]:
    series = 1000 if quick else 10_000
    bench = Bench("confluent", series, HISTORY, LIVE_STEPS + 10, step=10)
    running = _running_mib(bench)
    with bench.worker() as worker:
        before = worker.status.total.checkpoint_bytes
        for step in range(1, LIVE_STEPS + 1):
            bench.send(series)
            step_until(worker, lambda due=step * series: worker.status.total.forecasts >= due)
        output = _output_bytes(bench)
        # Counted as sent, since compaction takes them off the disk. They are compressed already.
        state = worker.status.total.checkpoint_bytes - before
    name = f"{series:,} series: checkpoint bytes for each byte of compressed output"
    results = [Result(name, state / output, "", at_most=1)]

    for client in CLIENTS:
        bench.settings = bench.settings.model_copy(update={"kafka_client": client})
        with bench.process() as process:  # ends in SIGKILL, so the next waits for its session too
            seconds = bench.await_output()
            peak = memory_mib(process.pid, peak=True)
        after = "a stop without saving" if client == CLIENTS[0] else "SIGKILL"
        name = f"{series:,} series, {client}: all forecasting again after {after}"
        results.append(Result(name, seconds, "s", at_most=60))
        name = f"{series:,} series, {client}: peak memory of that restart"
        results.append(Result(name, peak, "MiB", running, "never restarted", at_most=1.2))
    return results


def _running_mib(bench: Bench) -> float:
    """Of a worker that has taken in the fleet's history and forecast, with no restore."""
    with bench.process() as process:
        for _ in range(3):
            bench.await_output()
        running = memory_mib(process.pid)
        process.terminate()
        process.wait()
    return running


def _output_bytes(bench: Bench) -> int:
    logs = (shared_broker().directory / "data").glob(f"{bench.output}-*/*.log")
    return sum(log.stat().st_size for log in logs)
