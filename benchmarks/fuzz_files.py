"""Reads damaged files until one crashes: `python -m benchmarks.fuzz_files [COUNT] [SEED]`."""

import json
import logging
import random
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from stream_gnm.core.errors import UserError
from tests.files.samples import read
from tests.files.test_exports import EXPORTS, MISALIGNED
from tests.files.test_formats_of_files import SAVED
from tests.kafka.test_warm import FEEDS, HISTORY, dump

PIECES = [
    *(bytes([byte]) for byte in b"\0\n\r\t \"'#%,-./0:;E[\\]{|}\xff"),
    *(b"9" * 400, b"1e999", b"24:00", b"13/13/13", b"-9999", b"year", "\uff15\xb2".encode()),
]


def damage(content: bytes, rng: random.Random) -> bytes:
    content = content[: rng.choice([60, 300, None, None])]
    for _ in range(rng.randint(1, 6)):
        at = rng.randrange(min(len(content), rng.choice([80, 10**6])) + 1)
        if rng.random() < 0.2:
            content = content.replace(content[at : at + rng.randint(1, 3)], rng.choice(PIECES))
        else:
            content = content[:at] + rng.choice(PIECES) + content[at + rng.randrange(12) :]
    return content


def main(count: int = 1000, seed: int = 0) -> None:
    logging.disable()
    rng, outcomes, slowest = random.Random(seed), Counter(), 0.0
    exports = [one if isinstance(one, str) else json.dumps(one) for one, _ in EXPORTS.values()]
    texts = [*SAVED.values(), *exports, *MISALIGNED.values(), *(dump(f, HISTORY) for f in FEEDS)]
    samples = [text if isinstance(text, bytes) else text.encode() for text in texts]
    with TemporaryDirectory() as folder:
        for _ in range(count):
            content, start = damage(rng.choice(samples), rng), time.process_time()
            (path := Path(folder, "fuzzed")).write_bytes(content)
            try:
                read(path, timezone=rng.choice(["UTC", "Europe/Berlin"]))
                outcomes["read"] += 1
            except Exception as error:
                is_clear = isinstance(error, UserError)
                is_clear &= not isinstance(error.__cause__, duckdb.Error)
                outcomes["refused" if is_clear else "failed"] += 1
                if not is_clear:
                    print(f"{error!r:.200} on {content[:120]!r}")
            slowest = max(slowest, time.process_time() - start)
    print(f"{dict(outcomes)}; the slowest took {slowest:.2f} s")
    sys.exit(outcomes["failed"] > 0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
