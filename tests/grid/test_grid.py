from pathlib import Path

import numpy as np
import pytest

from stream_gnm.core.types import SeriesInfo
from tests.grid.timing import DAY, START, YEAR, at, on_grid


def minutes(*spans):
    return np.concatenate([np.arange(*span) for span in spans]) * 60.0


def noise(count):
    return np.random.default_rng(1).normal(size=count)


@pytest.mark.parametrize("step", ["60s", None])
@pytest.mark.parametrize("phase", [0, 3, 30, 59.5])
def test_each_reading_gives_a_row_at_its_own_stamp_and_gaps_give_none(step, phase):
    times = minutes((0, 50), (55, 90), (2089, 2100)) + phase
    out = on_grid(times, step=step)
    assert out.seconds == times.tolist()
    assert out.sources == list(range(len(times)))
    assert out.samples["advance"][[0, 50, 85]].tolist() == [1, 6, 2000]


def test_values_that_are_no_readings_are_counted():
    out = on_grid(minutes((0, 6)), [np.nan, 1, np.inf, -9999, 1e7, 2], missing=[-9999])
    assert out.values == [1, 1e7, 2]
    assert out.set_aside == {"not_finite": 2, "missing": 1}
    assert on_grid(np.array(["NaT"], "M8[us]")).set_aside == {"bad_timestamp": 1}


@pytest.mark.parametrize("step", [0.01, 0.25, 1, 7, 15, 37, 90, 3600, DAY, 7 * DAY, 28 * DAY])
def test_an_exact_step_is_inferred_despite_missing_readings(step):
    kept = np.flatnonzero(np.random.default_rng(2).random(400) > 0.3)
    out = on_grid(kept * step)
    assert set(out.steps["step_seconds"][20:]) == {step}
    assert out.stamps[20:].tolist() == at(kept * step)[20:].tolist()


@pytest.mark.parametrize("step", ["60s", None])
@pytest.mark.parametrize(("phase", "jitter"), [(0, 0.05), (0, 12), (0, 18), (30, 3), (17, 9)])
def test_jitter_costs_no_rows(step, phase, jitter):
    for seed in range(30):
        scatter = np.random.default_rng(seed).uniform(-jitter, jitter, 400)
        out = on_grid(minutes((0, 400)) + phase + scatter, step=step)
        assert out.sources[-350:] == list(range(50, 400))
        assert out.step == 60
        assert not out.samples["restart"][30:].any()
        if phase == 0 and jitter < 15:
            assert out.seconds[-300:] == minutes((100, 400)).tolist()


@pytest.mark.parametrize("period", [59.7, 60.01, 60.4])
def test_the_grid_follows_a_drifting_clock(period):
    times = np.arange(5000) * period
    out = on_grid(times, step="60s")
    assert out.samples["advance"].tolist() == [1] * 5000
    assert np.abs(out.seconds - times).max() < 25


def test_a_late_reading_repairs_and_a_duplicate_is_counted():
    out = on_grid(
        np.array([0, 1, 3, 3, 4, 2, 2, 1, 5]) * 60, [0, 1, 3, 3, 4, 2, 2, 1, 5], step="1m"
    )
    assert out.values == [0, 1, 3, 4, 5]
    assert out.repairs == [(-2, 2)]
    assert out.set_aside == {"duplicate": 3}


def test_a_corrected_value_repairs():
    assert on_grid([0, 60, 120, 60], [0, 1, 2, 7], step="1m").repairs == [(-1, 7)]


def test_a_backfilled_outage_repairs_without_rows():
    out = on_grid(minutes((0, 100), (400, 410), (100, 400), (410, 420)))
    assert out.seconds == minutes((0, 100), (400, 420)).tolist()
    assert len(out.repairs) == 300


@pytest.mark.parametrize("overlap", [5, 500, 9000])
@pytest.mark.parametrize("per_step", [1, 6])
def test_a_replay_is_learned_once(overlap, per_step):
    times, values = np.arange(10_000 * per_step) * 60 / per_step, noise(10_000 * per_step)
    end = 9500 * per_step + 1
    order = np.r_[0:end, end - overlap * per_step : len(times)]
    once, twice = on_grid(times, values, step="1m"), on_grid(times[order], values[order], step="1m")
    assert twice.samples.tolist() == once.samples.tolist()
    assert sum(twice.set_aside.values()) == overlap * per_step


def test_a_long_jump_waits_for_the_next_reading():
    times = minutes((0, 30), (2030, 2033))
    out = on_grid(times)
    assert out.seconds == times.tolist()
    assert out.sources[-3:] == [31, 31, 32]
    assert out.samples["advance"][30] == 2001


@pytest.mark.parametrize("step", ["60s", None])
@pytest.mark.parametrize("stray", [70 * YEAR, 3 * YEAR, -57 * YEAR])
@pytest.mark.parametrize("place", [0, 1, 2, 50])
def test_a_stray_stamp_does_not_silence_the_series(step, stray, place):
    times = minutes((0, 100))
    out = on_grid(np.insert(times, place, stray), step=step)
    assert out.seconds[-100:] == times.tolist()
    assert out.step == 60
    assert out.samples["advance"].tolist() == [1] * (100 + (place == 0))
    assert out.set_aside == ({"stray_timestamp": 1} if place else {})


@pytest.mark.parametrize("stray", [70 * YEAR, -57 * YEAR])
def test_a_spell_on_a_wrong_clock_leaves_the_models_in_step(stray):
    times = minutes((0, 300))
    times[100:130] += stray
    out = on_grid(times)
    assert out.seconds == times.tolist()
    assert out.samples["advance"].tolist() == [1] * 300


@pytest.mark.parametrize(("ahead", "count"), [(1000, 1), (5000, 2)])
def test_believed_stamps_that_prove_wrong_are_undone_in_phase(ahead, count):
    times = minutes((0, 200))
    times[100 : 100 + count] += ahead * 60
    out = on_grid(times)
    assert out.seconds[-85:] == times[-85:].tolist()
    assert out.samples["advance"].clip(0).sum() % 1440 == 200


@pytest.mark.parametrize(("back", "most_lost"), [(60, 12), (1440, 12), (4000, 130), (10**7, 0)])
def test_a_clock_set_back_for_good_is_followed(back, most_lost):
    times = minutes((0, 5000), (5000 - back, 5300 - back))
    out = on_grid(times)
    assert out.seconds[-300 + most_lost :] == times[-300 + most_lost :].tolist()
    assert out.samples["advance"].clip(0).sum() == 5300
    assert len(out.repairs) <= 3


@pytest.mark.parametrize("new", [1, 10, 30, 120, 3600])
def test_a_step_that_changes_for_good_restarts_once(new):
    out = on_grid(np.r_[minutes((0, 1000)), 60_000 + np.arange(900) * new])
    assert (out.step, out.restarts) == (new, 1)
    assert out.sources[-100:] == list(range(1800, 1900))


def test_a_burst_does_not_change_the_step():
    out = on_grid(np.r_[minutes((0, 500)), 30_000 + np.arange(100), minutes((502, 600))])
    assert (out.step, out.restarts) == (60, 0)


@pytest.mark.parametrize("seed", range(10))
def test_a_series_with_no_rhythm_keeps_one_step_and_most_rows(seed):
    out = on_grid(np.cumsum(np.random.default_rng(seed).exponential(600, 2000)))
    assert len(set(out.steps["step_seconds"][200:])) == 1
    assert len(out.steps) > 1300


@pytest.mark.parametrize("aggregate", ["mean", "sum", "last", "max", "min"])
def test_faster_readings_are_combined_into_the_nearest_slot(aggregate):
    values = noise(63)
    out = on_grid(np.arange(63) * 10, values, step="1m", aggregate=aggregate, flush=True)
    slots = values[3:].reshape(10, 6)
    expected = slots[:, -1] if aggregate == "last" else getattr(slots, aggregate)(axis=1)
    assert out.values == pytest.approx([values[0], *expected])
    assert out.seconds == minutes((0, 11)).tolist()
    assert out.sources == [0, *range(9, 63, 6), -1]


def test_rows_come_at_once_again_when_readings_slow_down():
    out = on_grid(np.r_[np.arange(60) * 10, minutes((11, 30))], step="1m")
    assert out.seconds == minutes((0, 30)).tolist()
    assert out.sources[-10:] == list(range(69, 79))


def test_readings_under_one_truncated_stamp_are_combined():
    values = np.tile([1, 2, 2, 3], 20)
    out = on_grid(np.arange(20).repeat(4), values, flush=True)
    assert (out.step, out.values[1:]) == (1, [2] * 19)


def test_a_counter_becomes_a_rate_through_resets_and_gaps():
    out = on_grid([0, 10, 20, 30, 60, 70], [100, 120, 150, 10, 70, 70], name='hits_total{a="b"}')
    assert out.values == [2, 3, 1, 2, 0]
    assert out.steps["is_rate"].all()
    assert out.samples["advance"].tolist() == [1, 1, 1, 3, 1]
    assert out.set_aside == {"counter_start": 1}


def test_a_fast_counter_gives_the_rate_over_the_step():
    out = on_grid(np.arange(600), np.arange(600) * 3 % 450, step="1m", aggregate="rate")
    assert out.values == pytest.approx([3] * 10, abs=0.06)


def test_who_is_a_counter():
    def is_rate(name, **options):
        return on_grid([0, 1], [1, 2], name=name, **options).steps["is_rate"][-1]

    assert is_rate("x", info=SeriesInfo(counter=True))
    assert is_rate("x", info=SeriesInfo(counter=False, is_rate=True))
    assert not is_rate("x_count", info=SeriesInfo(counter=False))
    assert not is_rate("x_count", series=[{"match": "x_*", "aggregate": "mean"}])


def test_a_gauge_named_like_a_counter_is_found_out():
    values = 50 + noise(100)
    out = on_grid(minutes((0, 100)), values, name="people_count")
    assert out.values[-80:] == values[-80:].tolist()
    assert out.restarts == 1


def test_each_key_comes_from_the_first_block_that_sets_it():
    blocks = [
        {"match": "other", "step": "1h"},
        {"match_labels": {"site": "n*"}, "step": "5m"},
        {"match": "tank", "step": "1s", "fill": "hold", "bounds": [0, 100]},
    ]
    out = on_grid([0], name='tank{site="north"}', info=SeriesInfo({"site": "north"}), series=blocks)
    assert out.samples[["step_seconds", "held", "floor", "ceiling"]].tolist() == [
        (300, True, 0, 100)
    ]


def test_a_series_reported_on_change_shows_its_sampling_step():
    times = np.cumsum(np.random.default_rng(0).integers(2, 40, 300)) * 60
    out = on_grid(times, fill="hold")
    assert (out.step, out.seconds[20:]) == (60, times[20:].tolist())


@pytest.mark.parametrize("seed", range(40))
def test_any_mess_gives_sound_samples_under_any_batching(seed):
    random = np.random.default_rng(seed)
    moves = [60, 0, 1, 7, -60, -3000, 4000, 2e5, -2e5, DAY, 31 * DAY, 9 * YEAR, -9 * YEAR]
    times = np.cumsum(random.choice(moves, 400).repeat(random.choice([1, 1, 1, 2, 40], 400)))
    times = times.clip(-1900 * YEAR, 7000 * YEAR)
    values = random.choice([0, 1, 2.5, np.nan, 1e308, -1e308], len(times))
    settings = {
        "step": [None, "1m", "weekday", "1mo", None][seed % 5],
        "aggregate": [None, "sum", "rate"][seed % 3],
        "timezone": ["UTC", "America/Sao_Paulo"][seed % 2],
    }
    whole = on_grid(times, values, flush=True, **settings)
    cut = on_grid(
        times, values, flush=True, cuts=np.sort(random.choice(len(times), 50)), **settings
    )
    assert whole.samples.tolist() == cut.samples.tolist()
    assert whole.set_aside == cut.set_aside
    assert np.isfinite(whole.samples["value"]).all()
    assert whole.samples["advance"][0] == 1
    assert whole.samples["advance"].min() >= -2000
    assert (whole.samples["advance"] > 0).sum() == len(whole.steps)
    known = whole.steps["step_seconds"] > 0
    assert (whole.future(1)[known, 0] > whole.stamps[known]).all()


def test_no_future_is_known_before_the_step():
    assert np.isnat(on_grid(START + np.zeros(1, "m8[us]")).future(2)).all()


def test_a_sum_skips_a_reading_sent_twice_but_adds_equal_events():
    times, values = np.arange(63) * 10, noise(63)
    twice = np.sort(np.r_[0:63, 20, 40])
    options = {"step": "1m", "aggregate": "sum", "flush": True}
    assert on_grid(times[twice], values[twice], **options).values[1:] == pytest.approx(
        values[3:].reshape(10, 6).sum(axis=1)
    )
    assert sum(on_grid(times[twice], np.ones(65), **options).values[1:]) == 62


def test_samples_carry_the_time_of_their_slot_repairs_included():
    out = on_grid([0, 60, 180, 240, 121], step="1m")
    assert out.samples["time"].tolist() == at([0, 60, 180, 240, 120]).view(np.int64).tolist()


def test_the_time_pages_example_runs():
    page = (Path(__file__).parents[2] / "docs/time.md").read_text("utf-8")
    names = {}
    exec(page.partition("```python")[2].partition("```")[0], names)
    assert len(names["forecasts"]) == 3


@pytest.mark.parametrize("step", [37, 45, 90])
def test_a_jittered_step_that_is_not_round_settles_on_the_true_one(step):
    for seed in range(30):
        scatter = np.random.default_rng(seed).uniform(-0.1, 0.1, 600)
        assert on_grid((np.arange(600) + scatter) * step).step == step
