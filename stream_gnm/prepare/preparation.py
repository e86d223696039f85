"""The head of the pipeline: the stages that make samples into blocks of rows."""

import numpy as np

from stream_gnm.core.rows import CONTEXT, HINTS, PATHS, ROW, SAMPLE, TERMS, UNPUBLISHED, Block
from stream_gnm.core.setup import Setup
from stream_gnm.core.stage import Stage
from stream_gnm.core.types import Array, Record
from stream_gnm.core.units import SECOND
from stream_gnm.prepare import restating
from stream_gnm.prepare.archive import Archive, Means, recent_values
from stream_gnm.prepare.blocks import Filled, Fleet, fill_block
from stream_gnm.prepare.course import COURSE
from stream_gnm.prepare.delay import Delay
from stream_gnm.prepare.disturbances import FAR_MARGIN, NONE, OUTAGE_SHARE, Disturbances
from stream_gnm.prepare.history import known_part, known_values
from stream_gnm.prepare.levels import Levels
from stream_gnm.prepare.rows import Series
from stream_gnm.seasons import profiles
from stream_gnm.seasons.review import Observed, Review
from stream_gnm.seasons.stage import Seasons

_NEVER = 2**62  # a position or a revision that no series reaches


class Preparation:
    """Its stages have no step of their own, since one kernel runs them all."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self.archive, self.outliers, self.levels = Archive(), Disturbances(), Levels()
        self.seasons, self.delay = Seasons(), Delay()
        self.stages: list[Stage] = [
            self.archive, self.outliers, self.levels, self.seasons, self.delay
        ]  # fmt: skip
        by_knot = setup.block_rows, len(setup.knots)
        self._filled = Filled(
            rows=np.zeros(setup.block_rows, ROW),
            outlook=np.zeros((setup.block_rows, PATHS, 1 + setup.horizon)),
            places=np.zeros(by_knot, np.int64),
            matured=np.zeros(by_knot, np.bool_),
            targets=np.zeros(setup.block_rows, np.int64),
            courses=np.zeros(setup.block_rows, COURSE),
        )
        self._context = np.zeros((setup.block_rows, CONTEXT + HINTS), np.float32)
        self._terms = np.zeros((setup.block_rows, setup.horizon, TERMS), np.float32)
        self.outputs = self._filled._asdict() | {"context": self._context}

    def bind(self) -> None:
        """Follow the stages' arrays to where they now are."""
        self._fleet = Fleet(
            trackers=self.levels.state["tracker"],
            histories=self.levels.state["history"],
            archives=self.archive.state["rings"],
            screens=self.outliers.state["screen"],
            seasons=self.seasons.state["profiles"],
            schedules=self.seasons.state["schedule"],
            issued=self.delay.state["issued"],
        )
        self._blocks: dict[int, Block] = {}  # by their number of rows
        self._arguments = tuple(self._fleet), self._setup.knots, tuple(self._filled)

    def fill(self, samples: Array, targets: Array, start: int) -> tuple[int, Block, bool]:
        """The next sample, the block that ends before it, and whether that needs `due`."""
        start, made, is_review_due = fill_block(samples, targets, start, *self._arguments)
        return start, self._blocks.get(made) or self._new_block(made), is_review_due

    def _new_block(self, rows: int) -> Block:
        filled = self._filled
        self._blocks[rows] = Block(
            filled.rows[:rows], filled.outlook, self._context, self._terms,
            self._fleet.histories, self._setup.knots, filled.places, filled.matured,
        )  # fmt: skip
        return self._blocks[rows]

    def newest_row(self, index: int) -> Record:
        return self._fleet.trackers[index]["now"]

    def _series(self, index: int) -> Series:
        tracker, *others, _ = (array[index] for array in self._fleet)
        return Series(tracker["now"], tracker, *others)

    # Reviews

    def due(self, block: Block) -> list[int]:
        """The series of a block that are due a review."""
        indices = block.rows["series"]
        is_due = self._fleet.schedules["review_at"][indices] <= block.rows["position"]
        return indices[is_due].tolist()

    def review(self, index: int) -> bool:
        """Restate the history if need be, and review the seasons. Says if models must restart."""
        series = self._series(index)
        restated = restating.restate(series)
        must_restart = self._review_seasons(series, restated)
        must_restart &= restated or not _is_bridged_ramp(series)
        if must_restart:
            series.now["seen"] = 0
        return must_restart

    def drop_early_garbage(self, index: int) -> bool:
        """Start a young series again if it has believed garbage, and say whether it had."""
        readings = restating.without_early_garbage(self._series(index))
        if readings is None:
            return False
        archive = self._series(index).archive
        samples, steps = _as_samples(self._series(index), index, readings), archive["steps"]
        self.rewind_archive(index)
        archive["steps"], archive["been_negative"] = steps - samples["advance"].sum(), False
        self.replay(samples)
        self.newest_row(index)["seen"] = 0
        return True

    def replay(self, samples: Array) -> None:
        """Prepare one series' samples again, for no model. The newest block is left as it is."""
        arguments = *self._arguments[:-1], tuple(array.copy() for array in self._filled)
        taken, targets = 0, np.full(len(samples), UNPUBLISHED)
        while taken < len(samples):
            taken, _, is_review_due = fill_block(samples, targets, taken, *arguments)
            if is_review_due:
                self.review(int(samples[0]["row"]))

    def review_seasons(self, index: int) -> None:
        self._review_seasons(self._series(index), restated=False)

    def forget_seasons(self, index: int) -> None:
        now = self.newest_row(index)
        now["periods"] = now["seasons"] = now["main"] = 0
        self.seasons.reset(index)

    def postpone_reviews(self, index: int) -> None:
        self._fleet.screens[index]["due"] = 0
        self._fleet.schedules[index]["review_at"] = _NEVER

    def _review_seasons(self, series: Series, restated: bool) -> bool:
        now, archive = series.now, series.archive
        observed = Observed(
            values=known_part(series.history, now),
            means=Means(archive, now),
            jumps=archive["jumps"],
            step_seconds=float(archive["step_seconds"]),
            steps_a_day=int(archive["steps_a_day"]),
            unchanged=int(series.tracker["unchanged"]),
            trend=float(series.tracker["trend"]),
        )
        review = Review(now, series.seasons, observed, self._setup.seasons)
        series.schedule["review_at"] = review.next_position()
        return review.run(restated)

    # Going back. The caller keeps a copy of whatever it will want again.

    def rewind_archive(self, index: int) -> Array:
        """Take a series back to nothing but its count of steps, and return the samples to come."""
        series = self._series(index)
        samples = _as_samples(series, index, recent_values(series.archive))
        steps = series.archive["steps"] - samples["advance"].sum()
        kept = series.archive["clock_shift"], series.archive["been_negative"]
        for stage in self.stages:
            stage.reset(index)
        series.archive["steps"], series.archive["recent"] = steps, np.nan
        series.archive["clock_shift"], series.archive["been_negative"] = kept
        return samples

    def rewind_history(self, index: int) -> Array:
        """Take a series back with the seasons that it has, and return the samples to come.

        They are the part of the history that its models have seen.
        """
        series = self._series(index)
        now, screen = series.now, series.screen
        samples = _as_samples(series, index, _history_with_gaps(series))
        samples = samples[max(len(samples) - now["seen"], 0) :]
        if not len(samples):
            return samples
        samples["advance"][0] = 1
        steps, values = samples["advance"].sum(), samples["value"]
        series.archive["steps"] -= steps
        for field in ("position", "end", "known"):
            now[field] -= steps
        now["number"] -= len(samples)
        now["seen"], now["revision"] = 0, -_NEVER
        seasonal = profiles.rewind(series.seasons, now["unit"], steps, self._filled.outlook[0])
        now["value"] = values[0]
        now["adjusted"] = now["levels"] = series.seasons["level"] = values[0] - seasonal
        # The levels settle as a young series' do, and no value is screened a second time.
        screen["believed"], screen["kind"], series.tracker["unchanged"] = 1, NONE, 0
        screen["largest_jump"] = screen["longest_still"] = np.inf
        screen["low"] = min(screen["low"], values.min())
        screen["high"] = max(screen["high"], values.max())
        self.postpone_reviews(index)
        return samples


def _is_bridged_ramp(series: Series) -> bool:
    """Filled gaps can pass for a season, which beside a steep trend is not worth a restart."""
    now = series.now
    rise = abs(series.tracker["trend"]) * now["periods"][0]
    return now["number"] < (1 - OUTAGE_SHARE) * now["position"] and rise > FAR_MARGIN * now["scale"]


def _history_with_gaps(series: Series) -> Array:
    """The history, with NaN in the steps that are known to have been filled in."""
    values = known_values(series.history, series.now)[-series.archive["steps"] :]
    lined_up = min(series.tracker["unbroken"], len(values))
    if lined_up:
        values[-lined_up:][np.isnan(recent_values(series.archive)[-lined_up:])] = np.nan
    return values


def _as_samples(series: Series, index: int, values: Array) -> Array:
    """Samples of the values that end at a series' newest step, which have NaN in the gaps."""
    now, archive = series.now, series.archive
    present = np.flatnonzero(np.isfinite(values))
    samples = np.zeros(len(present), SAMPLE)
    samples["row"], samples["value"] = index, values[present]
    samples["advance"] = np.diff(present, prepend=present[:1] - 1)
    samples["time"] = now["time"] - (len(values) - 1 - present) * archive["step_seconds"] * SECOND
    for field in ("step_seconds", "steps_a_day"):
        samples[field] = archive[field]
    samples["kind"] = now["kind"]
    has_bounds = now["floor"] < now["ceiling"]
    samples["floor"] = now["floor"] if has_bounds else -np.inf
    samples["ceiling"] = now["ceiling"] if has_bounds else np.inf
    return samples
