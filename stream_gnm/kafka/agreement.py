"""Whether a group's workers have the same settings, as told by the progress that each writes."""

import json
import logging
from collections.abc import Collection, Mapping
from datetime import timedelta
from typing import Any
from zlib import crc32

from stream_gnm.engine.settings import EngineSettings
from stream_gnm.formats.settings import FormatSettings
from stream_gnm.kafka.compacted import CompactedReader, Steps
from stream_gnm.kafka.job import Tools
from stream_gnm.kafka.records import Progress
from stream_gnm.kafka.settings import WorkerSettings

_OF_KAFKA = {
    "input",
    "input_pattern",
    "output",
    "alerts_topic",
    "dead_letter_topic",
    "publish_every",
}
_FREE_TO_DIFFER = ("max_series", "schema_registry")  # by prefix. No digest of a secret is stored
_ROUND_SECONDS = 60.0

log = logging.getLogger(__name__)


def digests(settings: WorkerSettings) -> dict[str, str]:
    """One for each setting that shapes the output, and is not at its default."""
    keys = {*EngineSettings.model_fields, *FormatSettings.model_fields, *_OF_KAFKA}
    shaping = {key for key in keys if not key.startswith(_FREE_TO_DIFFER)}
    changed = settings.model_dump(include=shaping, exclude_defaults=True, by_alias=True)
    texts = {key: json.dumps(each, default=_plain, sort_keys=True) for key, each in changed.items()}
    return {key: f"{crc32(text.encode()):08x}" for key, text in texts.items()}


def differences(own: Mapping[str, str], progress: Progress | None) -> list[str]:
    """The settings in which a partition's last worker differed, if it said."""
    if progress is None or progress.settings is None:
        return []
    return sorted({key for key, _ in own.items() ^ progress.settings.items()})


def _plain(value: Any) -> str:
    """Text that is the same in every process, as the repr of an object is not."""
    return str(value if isinstance(value, timedelta) else getattr(value, "pattern", type(value)))


class Agreement:
    """Looks now and then at the partitions of other workers."""

    def __init__(self, tools: Tools) -> None:
        self._tools, self._own = tools, digests(tools.settings)
        self._compacted = CompactedReader(tools.cluster, tools.inbox)
        self._others: list[int] = []
        self._round: Steps[None] | None = None
        self._due = 0.0
        self.differing: dict[int, list[str]] = {}

    def reassign(self, owned: Collection[int]) -> None:
        self.close()
        self._others, self._due = sorted({*range(self._tools.topics.partitions)} - {*owned}), 0.0

    def step(self) -> None:
        if self._round is None and self._tools.now() >= self._due:
            self._due = self._tools.now() + max(_ROUND_SECONDS, len(self._others))
            self._round = self._look()
        # Stopping only where it must wait. A round that has raised is over, like one that ended.
        while self._round and (progressed := next(self._round, None)) is not False:
            if progressed is None:
                self.close()

    def close(self) -> None:
        self._compacted.close()
        self._round = None

    def _look(self) -> Steps[None]:
        found = {}
        for number in self._others:
            place = self._tools.topics.progress_of(number)
            progress = yield from self._compacted.last_progress(place, Progress)
            if keys := differences(self._own, progress):
                found[number] = keys
            yield False
        if found and found != self.differing:
            log.warning(
                "Partitions %s were last worked on with other settings than this worker's (%s). "
                "The output mixes the two until every worker has the same",
                *(sorted(found), ", ".join(sorted(set().union(*found.values())))),
            )
        elif self.differing and not found:
            log.info("Every worker now has the same settings")
        self.differing = found
