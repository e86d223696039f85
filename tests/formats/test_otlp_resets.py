"""A new start time is a reset, as in "Resets and Gaps" of OpenTelemetry's data model."""

import pytest

from stream_gnm import Engine
from tests.formats.decoding import decode
from tests.formats.producers import START, as_otlp_json, otlp_total


@pytest.mark.parametrize("batch", [1, 4])
@pytest.mark.parametrize("write", [as_otlp_json, lambda request: request.SerializeToString()])
@pytest.mark.parametrize(
    ("starts", "rates"),
    [
        pytest.param([-5, -5, 12, 12], [1, 5, 1], id="a restart that has passed the old total"),
        pytest.param([-5, -5, 10, 10], [1, 5, 1], id="a restart at the last point"),
        pytest.param([0, 0, 0, 0], [1, 3, 1], id="a first point of no duration"),
        pytest.param([-5, -5, 20, 20], [1, 3, 1], id="a restart at an unknown time"),
        pytest.param([-5, -4, -6, -4], [1, 3, 1], id="a boot time that jitters"),
        pytest.param([-START] * 4, [1, 3, 1], id="no start time"),
    ],
)
def test_rates_across_start_times(starts, rates, write, batch):
    points = enumerate(zip([10, 20, 50, 60], starts, strict=True))
    messages = [write(otlp_total("m", START + 10 * i, n, START + at)) for i, (n, at) in points]
    engine, found = Engine(cells=["holt_winters"], horizon=2), []
    for first in range(0, len(messages), batch):
        readings = decode(*messages[first : first + batch], format="otlp").readings
        found += engine.ingest(readings).value.tolist()
    assert found == rates
