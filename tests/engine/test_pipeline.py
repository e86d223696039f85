import numpy as np

from stream_gnm import Cell, Engine
from stream_gnm.core.stage import Stage
from stream_gnm.engine import ensemble
from tests.engine.feeds import feed, wave
from tests.grid.timing import at


class FromFirst(Stage):
    """Has the models see each value less the series' first, and adds that to the mean."""

    name = "from_first"

    def layout(self, setup):
        return {"first": np.dtype(np.float64)}

    def bind(self, setup, work):
        self.mean = work["mean"]

    def adjust(self, samples):
        first = self.state["first"]
        for sample in samples:
            first[sample["row"]] = first[sample["row"]] or sample["value"]
            sample["value"] -= first[sample["row"]]

    def step(self, block):
        self.mean[: len(block.rows)] += self.state["first"][block.rows["series"], None]


def test_a_new_stage_is_run_stored_and_reset(monkeypatch):
    def add_line(pipeline, setup, stages):
        build(pipeline, setup, [*stages, FromFirst()])

    values = wave(400)
    plain = feed(Engine(), values - values[0])
    build = ensemble.Pipeline.__init__
    monkeypatch.setattr(ensemble.Pipeline, "__init__", add_line)
    engine, other, coarser = Engine(), Engine(), Engine(step="5m")
    feed(engine, values[:300])
    for each in other, coarser:
        each.restore("s", engine.export("s"))
    out = feed(other, values[300:], first=300)
    np.testing.assert_array_equal(out.mean, plain.mean[300:] + values[0])
    feed(coarser, [7.0, 8.0], first=100, step=300)
    assert coarser.table.state["from_first", "first"].tolist() == [7]


def test_rows_carry_their_time_held_ones_too():
    class Clock(Cell):
        name = "clock"

        def step(self, block, state, out):
            times.extend(block.rows["time"])

    times = []
    Engine(step="1m", fill="hold", cells=[Clock()]).update("s", at([0, 61, 240]), [1, 2, 3])
    assert times == at([0, 60, 120, 180, 240]).view(np.int64).tolist()
