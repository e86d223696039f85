import json

import pytest

from stream_gnm.cells import BUILT_IN
from stream_gnm.cells.holt_winters import HoltWinters
from tests.engine import golden

GOLDEN = json.loads(golden.PATH.read_text())


@pytest.fixture(scope="module")
def measured():
    return golden.measure()


def test_every_stage_and_cell_has_golden_values(measured):
    assert measured.keys() == GOLDEN.keys(), "run python -m tests.engine.golden"


@pytest.mark.parametrize("name", GOLDEN)
def test_output_changes_only_with_a_fingerprint(measured, name):
    found, wanted = measured[name], GOLDEN[name]
    assert found["fingerprints"] == wanted["fingerprints"], "run python -m tests.engine.golden"
    assert golden.agree(found["values"], wanted["values"]), (
        "stored state no longer suits this model: raise the version of the first that fails"
    )


def test_a_slightly_changed_constant_is_caught(monkeypatch):
    class Changed(HoltWinters):
        def __init__(self):
            super().__init__()
            self.constants = self.constants * 0.995

        def fingerprint(self):
            return HoltWinters().fingerprint()

    monkeypatch.setitem(BUILT_IN, "holt_winters", Changed)
    found, wanted = golden.measure()["holt_winters"], GOLDEN["holt_winters"]
    assert found["fingerprints"] == wanted["fingerprints"]
    assert not golden.agree(found["values"], wanted["values"])
