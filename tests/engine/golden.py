"""What each stage and cell gives on one dirty feed, beside the fingerprints that vouch for it.

After raising a version, run `python -m tests.engine.golden`. It rewrites only the entries whose
fingerprints have changed.
"""

import json
from pathlib import Path

import numpy as np

from stream_gnm import Cell, Engine
from stream_gnm.cells import BUILT_IN

PATH = Path(__file__).with_name("golden.json")
STEPS, HORIZON, KEPT = 2600, 6, 80
PLAIN_CELLS = [
    "level",
    "echo",
    "trend",
]  # behind the gates, where few changes reach
ROW_FIELDS = ("value", "adjusted", "scale", "spread", "low", "high", "lag")

# Another processor rounds differently, and now and then that tips a choice.
TOLERANCE, SHARE_WITHIN = 2e-4, 0.9


class Probe(Cell):
    name = "probe"

    def __init__(self):
        self.rows, self.features = [], []

    def step(self, block, state, out):
        rows, count = block.rows, len(block.rows)
        fields = [rows[name] for name in (*ROW_FIELDS, "levels", "periods")]
        self.rows.append(np.column_stack([*fields, block.outlook[:count, :, -1]]))
        self.features.append(np.column_stack([block.context[:count], block.terms[:count, -1]]))
        out[:] = np.nan


def readings():
    """Two seasons and a slow wave in noise of size 1, with gaps, outliers and a level shift."""
    steps = np.arange(STEPS)
    noise = steps**3 % 1_000_003 * 2654435761 % 2**32 / 2**32  # a generator's stream may change
    values = 30 + 8 * np.sin(steps * 2 * np.pi / 24) + 3 * (steps % 168 < 120)
    values += 4 * np.sin(steps / 97) + 3.5 * noise
    values[[700, 1500]] = 1e5, -9999
    values[300:] += 1000
    values[[*range(900, 930), *range(41, STEPS, 101)]] = np.nan
    return "s", np.datetime64("2027-01-04T00") + steps, values


def _run(**settings):
    engine = Engine(horizon=HORIZON, step="1h", keep_cells=True, **settings)
    fingerprints = {stage.name: stage.fingerprint() for stage in engine.ensemble.stages}
    return engine.update(*readings()), fingerprints


def _entry(fingerprints, last, figures):
    """Values spread over the rows and columns, under the fingerprints of the stages to `last`."""
    table = np.column_stack([figure.reshape(len(figure), -1) for figure in figures])
    rows = np.linspace(50, len(table) - 1, max(KEPT, 4 * table.shape[1]), dtype=int)
    values = table[rows, np.arange(len(rows)) % table.shape[1]]
    return {
        "fingerprints": list(fingerprints.values())[: list(fingerprints).index(last) + 1],
        "values": np.nan_to_num(values).round(5).tolist(),
    }


def measure():
    probe = Probe()
    _, fingerprints = _run(cells=[probe])
    entries = {
        "rows": _entry(fingerprints, "delay", [np.concatenate(probe.rows)]),
        "features": _entry(fingerprints, "features", [np.concatenate(probe.features)]),
    }
    for name in BUILT_IN:
        out, fingerprints = _run(cells=[name])
        entries[name] = _entry(fingerprints, "vetting", [out.cell_mean])
    out, fingerprints = _run(cells=PLAIN_CELLS, gate="paper", paper={"epsilon": 0.5})
    entries["paper"] = _entry(fingerprints, "paper", [out.mean, out.weights])
    out, fingerprints = _run(cells=PLAIN_CELLS, levels=[50, 95])
    figures = {
        "cell_scores": [out.cell_rmse],
        "adaptive": [out.mean, out.weights],
        "mean_scores": [out.horizon_rmse, out.naive_rmse],
        "intervals": [out.lower, out.upper, *[out.anomaly_score] * HORIZON],
    }
    return entries | {name: _entry(fingerprints, name, each) for name, each in figures.items()}


def agree(found, golden):
    if len(found) != len(golden):
        return False
    return np.isclose(found, golden, rtol=1e-6, atol=TOLERANCE).mean() >= SHARE_WITHIN


def _rewrite():
    old = json.loads(PATH.read_text()) if PATH.exists() else {}
    lines = []
    for name, entry in measure().items():
        is_vouched_for = old.get(name, {}).get("fingerprints") == entry["fingerprints"]
        lines.append(f"{json.dumps(name)}: {json.dumps(old[name] if is_vouched_for else entry)}")
    PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    _rewrite()
