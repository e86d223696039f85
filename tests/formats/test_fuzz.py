"""Seeded damage to every format. benchmarks/fuzz_formats.py makes the same checks for longer."""

import random

import pytest

from tests.formats.fuzzing import Checker, mutate, seeds_of
from tests.formats.producers import PRODUCERS


@pytest.mark.parametrize("producer", PRODUCERS)
def test_no_record_raises_harms_another_or_cannot_be_written(producer, registry):
    checker, seeds = Checker(producer, registry), seeds_of(producer)
    generator = random.Random(0)
    for _ in range(300):
        checker.check(
            mutate(generator.choice(seeds), generator),
            key=generator.choice(
                [None, b"k", b"\xed\xa0\x80", mutate(b'\0\0\0\0\1"k"', generator)]
            ),
            micros=generator.choice([None, 0, -1, 2**63, 2**57, 10**24]),
            headers=generator.choice(
                [None, None, None, [("__value_schema_id", mutate(b"\0\0\0\0\1", generator))]]
            ),
        )
