"""The dashboard and the report in headless Chromium."""

import time

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import need_program, run_cli
from tests.web.support import HOSTILE, Served, alert, forecast, free_address, wave

expect.set_options(timeout=30_000)
PICTURE = "document.querySelector('#fan-chart canvas').toDataURL()"


@pytest.fixture(scope="module")
def browser():
    program = need_program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(viewport={"width": 1400, "height": 900}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    yield page
    assert page.evaluate("window.ran") is None
    page.close()
    assert not faults


def test_find_a_series_watch_it_move_and_open_its_alert(page, served):
    now = int(time.time())
    served.publish([forecast(f"sensor-{n}", now, rmse=n / 100) for n in range(300)])
    served.publish(wave("boiler", now - 60))
    served.has_taken(360)
    page.goto(served.url)
    expect(page.locator("h1")).to_have_text("sensor-299")
    expect(page.locator("#list-note")).to_have_text("The 100 worst of 301.")

    page.get_by_role("searchbox").fill("BOIL")
    expect(page.locator("#list .name")).to_have_text(["boiler"])
    page.locator("#list button").click()
    expect(page.locator("h1")).to_have_text("boiler")
    expect(page.locator("#tiles")).to_contain_text("50% better than naive")
    expect(page.locator("canvas")).to_have_count(4)

    before = page.evaluate(PICTURE)
    served.publish([forecast("boiler", now, 15.25)])
    served.raise_alerts(alert("boiler", now))
    expect(page.locator("#tiles")).to_contain_text("15.25")
    assert page.evaluate(PICTURE) != before

    page.get_by_role("button", name="Alerts").click()
    page.locator("#list button", has_text="firing").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("boiler will pass 16")
    expect(dialog).to_contain_text("93%")
    served.raise_alerts(alert("boiler", now, resolved=now + 1))
    expect(dialog).to_contain_text("resolved")
    page.keyboard.press("Escape")
    expect(dialog).to_be_hidden()
    expect(page.locator(".banner")).to_have_count(0)


def test_markup_in_any_name_stays_text(page, served):
    now, named = time.time(), {HOSTILE: 1.0}
    served.publish(wave(HOSTILE, now, labels={HOSTILE: HOSTILE}, weights=named, cell_rmse=named))
    served.raise_alerts(alert(HOSTILE, now, rule=HOSTILE, labels={HOSTILE: HOSTILE}))
    page.goto(served.url)
    page.locator(".banner").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    for place in ("h1", "#list .name", "#labels", "#alert-title", "#weights-chart", "#cells"):
        assert HOSTILE in page.locator(place).text_content(), place
    assert page.locator("img").count() == 0


def test_an_empty_feed_and_a_first_forecast_fit_a_phone(page, served):
    page.set_viewport_size({"width": 380, "height": 800})
    page.goto(served.url)
    expect(page.locator("#empty")).to_have_text("Waiting for the first forecast.")
    unknown = {"rmse": None, "step_seconds": None, "lower": {}, "upper": {}, "seasons": []}
    served.publish([forecast("x" * 300, time.time(), **unknown)])
    expect(page.locator("#tiles")).to_contain_text("step not yet known")
    assert page.evaluate("document.documentElement.scrollWidth") == 380


def test_the_report_is_one_file_with_the_same_charts(page, tmp_path):
    times = pd.date_range("2027-01-04", periods=300, freq="h")
    values = 10 + 5 * np.sin(np.arange(300) * np.pi / 12) + np.random.default_rng(0).random(300)
    frames = [
        pd.DataFrame({"series": name, "timestamp": times, "value": values * size})
        for name, size in [("plain", 1), (HOSTILE, 0.5)]
    ]
    pd.concat(frames).to_json(
        tmp_path / "in.jsonl", orient="records", lines=True, date_format="iso"
    )
    (tmp_path / "rules.toml").write_text('[[alerts]]\nname = "high"\nabove = 14')
    flags = ["--report", tmp_path / "report.html", "--config", tmp_path / "rules.toml"]
    done = run_cli("backtest", tmp_path / "in.jsonl", *flags)
    assert done.returncode == 0, done.stderr

    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("#list .name")).to_have_count(2)
    assert set(page.locator("#list .name").all_text_contents()) == {"plain", HOSTILE}
    page.get_by_role("searchbox").fill("plain")
    page.locator("#list button", has_text="plain").click()
    expect(page.locator("h1")).to_have_text("plain")
    expect(page.locator("canvas")).to_have_count(4)
    expect(page.locator("#errors")).to_contain_text("seasonal_naive")
    expect(page.locator("#overall tr", has_text="last_value")).to_contain_text("1.00")
    page.locator("#history button").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("high")
    assert requests == [(tmp_path / "report.html").as_uri()]


def test_an_alert_that_is_held_back_says_so(page):
    old = time.time() - 86_400
    with Served(alertmanager=[f"http://{free_address()}"]).running() as served:
        served.publish([forecast("boiler", old)])
        served.has_taken(1)
        served.raise_alerts(alert("boiler", old), recorded=old)
        page.goto(served.url)
        page.locator("#history").get_by_text("firing, not posted").click()
        expect(page.locator("#alert-facts")).to_contain_text("behind the clock")
