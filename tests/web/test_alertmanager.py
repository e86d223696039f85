import time
from datetime import UTC, datetime, timedelta
from functools import partial
from types import SimpleNamespace

import pytest
import trustme
from aiohttp import web

from stream_gnm.web import alertmanager, backlog
from stream_gnm.web.listening import bind, serving, url_of
from stream_gnm.web.settings import Address, WebSettings
from stream_gnm.web.store import Store
from tests.web.support import (
    HOSTILE,
    Served,
    alert,
    eventually,
    forecast,
    free_address,
    get,
    get_json,
)

pytestmark = pytest.mark.slow

DAY = 86_400


class Recorder:
    """Stands in for Alertmanager, to show each post and not only their outcome."""

    def __init__(self):
        self.posts, self.status = [], 200

    async def receive(self, request):
        self.authorization = request.headers.get("Authorization")
        for one in await request.json() if self.status == 200 else []:
            lasts = datetime.fromisoformat(one["endsAt"]) > datetime.now(UTC)
            self.posts.append((one["labels"]["series"], "firing" if lasts else "resolved"))
        return web.Response(status=self.status)

    def after_a_marker(self, served):
        """The posts made by the time that an alert raised now has been posted."""
        name = f"marker {time.time()}"
        served.raise_alerts(alert(name, time.time()))
        eventually(lambda: (name, "firing") in self.posts)
        return [post for post in self.posts if not post[0].startswith("marker")]


@pytest.fixture
def recorder():
    recorder, app, listener = Recorder(), web.Application(), bind(Address("127.0.0.1", 0))
    app.add_routes([web.post("/api/v2/alerts", recorder.receive)])
    recorder.url = url_of(listener)
    with serving(app, listener):
        yield recorder


@pytest.fixture
def start_alertmanager(start_server):
    config = "route: {receiver: nobody}\nreceivers: [{name: nobody}]"
    flags = ["--cluster.listen-address=", "--storage.path=."]
    return partial(start_server, ["prometheus-alertmanager", "alertmanager"], config, *flags)


def unposted(served):
    alerts = get_json(f"{served.url}/api/alerts")["alerts"]
    return {one["series"]: one["unposted"] for one in alerts if one["unposted"]}


def test_alertmanager_receives_and_resolves_an_alert(start_alertmanager):
    address, now = free_address(), time.time()
    with Served(alertmanager=[f"http://{address}"]).running() as served:
        served.raise_alerts(alert(HOSTILE, now, labels={"severity": "page", "host.name": "a"}))
        eventually(lambda: served.store.alerts.posts["failed"])  # it is not up yet
        url = start_alertmanager(address=address)
        (active,) = eventually(lambda: get_json(f"{url}/api/v2/alerts"))
        assert active["labels"] == {
            "alertname": "too-hot",
            "series": HOSTILE,
            "severity": "page",
            "host_name": "a",
        }
        assert active["annotations"]["probability"] == "0.93"
        assert active["generatorURL"].startswith(f"{served.url}/#series=%3Cimg")
        served.raise_alerts(alert(HOSTILE, now, resolved=now + 1))
        eventually(lambda: not get_json(f"{url}/api/v2/alerts"))


def test_a_firing_alert_is_posted_again_until_it_resolves(recorder, monkeypatch):
    monkeypatch.setattr(alertmanager, "RESEND_SECONDS", 0.05)
    now = time.time()
    with Served(alertmanager=[recorder.url]).running() as served:
        served.raise_alerts(alert("a", now))
        eventually(lambda: len(recorder.posts) >= 3)
        served.raise_alerts(alert("a", now, resolved=now + 1))
        eventually(lambda: ("a", "resolved") in recorder.posts)
        posts = recorder.after_a_marker(served)
    assert posts == [("a", "firing")] * (len(posts) - 1) + [("a", "resolved")]


def test_an_episode_shorter_than_a_tick_is_posted_too(recorder):
    now = time.time()
    with Served(alertmanager=[recorder.url]).running() as served:
        recorder.after_a_marker(served)
        served.raise_alerts(alert("a", now), alert("a", now, resolved=now + 1))
        assert recorder.after_a_marker(served) == [("a", "firing"), ("a", "resolved")]


def test_a_backlog_pages_only_for_what_still_fires_in_the_present(recorder):
    now, served = time.time(), Served(alertmanager=[recorder.url])
    old = now - 2 * DAY
    served.raise_alerts(alert("missed", now - 60), alert("missed", now - 60, resolved=now - 30))
    with served.running():
        served.publish([forecast(name, old) for name in ("passes", "lasts", "replayed")])
        served.has_taken(3)
        served.raise_alerts(
            *(alert(name, old) for name in ("passes", "lasts", "replayed")), recorded=old
        )
        served.raise_alerts(alert("gone", old, kind="silent"), recorded=old)
        assert recorder.after_a_marker(served) == []

        served.raise_alerts(alert("passes", old, resolved=old + 60))
        served.publish([forecast("passes", now), forecast("lasts", now)])
        eventually(lambda: {("lasts", "firing"), ("gone", "firing")} <= set(recorder.posts))
        assert len(recorder.after_a_marker(served)) == 2


def test_a_daily_series_is_current_for_days(recorder):
    then = time.time() - 1.5 * DAY
    with Served(alertmanager=[recorder.url]).running() as served:
        served.publish([forecast("a", then, step=DAY)])
        served.raise_alerts(alert("a", then))
        assert eventually(lambda: recorder.posts) == [("a", "firing")]


def test_a_refused_post_is_retried_and_the_password_is_not_logged(recorder, caplog):
    recorder.status = 503
    with Served(alertmanager=[recorder.url.replace("//", "//me:hush@")]).running() as served:
        served.raise_alerts(alert("a", time.time()))
        eventually(lambda: served.store.alerts.posts["failed"] > 1)
        recorder.status = 200
        assert eventually(lambda: recorder.posts) == [("a", "firing")]
    assert recorder.authorization == "Basic bWU6aHVzaA=="
    assert caplog.text.count("it answered 503") == 1
    assert "hush" not in caplog.text


@pytest.mark.parametrize(
    "fault",
    [{"generatorURL": "no scheme"}, {"labels": {"": "nameless"}}, {"startsAt": "yesterday"}],
)
def test_an_alert_that_alertmanager_refuses_holds_up_no_other(
    start_alertmanager, monkeypatch, caplog, fault
):
    sound = alertmanager.Forwarder._body
    monkeypatch.setattr(
        alertmanager.Forwarder,
        "_body",
        lambda self, one, lasting: sound(self, one, lasting) | (fault if one.series == "c" else {}),
    )
    url, now = start_alertmanager(), time.time()
    served = Served(alertmanager=[url])
    served.raise_alerts(*(alert(name, now) for name in "abcde"))
    with served.running():
        assert eventually(lambda: unposted(served)) == {"c": "refused"}
        active = get_json(f"{url}/api/v2/alerts")
        assert sorted(one["labels"]["series"] for one in active) == list("abde")
        served.raise_alerts(*(alert(name, now, resolved=now + 1) for name in "abcde"))
        eventually(lambda: not get_json(f"{url}/api/v2/alerts"))
        eventually(lambda: not served.store.alerts.unposted())
    assert caplog.text.count("refuses") == 1


@pytest.mark.parametrize(
    ("typed", "link"),
    [
        ("forecasts.example.com", "http://forecasts.example.com/"),
        (" 10.0.0.7:8470/my page/#series=b", "http://10.0.0.7:8470/my%20page/"),
        ("https://example.com/gnm/", "https://example.com/gnm/"),
    ],
)
def test_the_dashboard_url_may_be_typed_as_in_a_browser(start_alertmanager, typed, link):
    url = start_alertmanager()
    with Served(alertmanager=[url], dashboard_url=typed).running() as served:
        served.raise_alerts(alert("a", time.time()))
        (active,) = eventually(lambda: get_json(f"{url}/api/v2/alerts"))
    assert active["generatorURL"] == f"{link}#series=a"


@pytest.mark.parametrize("typed", ["my dashboard", "ftp://example.com", "example.com:port", "/gnm"])
def test_a_dashboard_url_that_is_none_is_refused(typed):
    with pytest.raises(ValueError, match="write a URL"):
        WebSettings(dashboard_url=typed)


def test_alertmanager_behind_a_private_authority(start_alertmanager, tmp_path, caplog):
    authority, address = trustme.CA(), free_address()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "pem")
    (tmp_path / "web.yml").write_text("tls_server_config: {cert_file: pem, key_file: pem}")
    start_alertmanager("--web.config.file=web.yml", address=address, wait=False)
    target = [f"https://{address}"]
    with Served(alertmanager=target, alertmanager_ca=tmp_path / "ca.pem").running() as served:
        served.raise_alerts(alert("a", time.time()))
        eventually(lambda: served.store.alerts.posts["accepted"])
    with Served(alertmanager=target).running() as served:
        served.raise_alerts(alert("a", time.time()))
        eventually(lambda: "set alertmanager_ca" in caplog.text)
        assert not served.store.alerts.posts["accepted"]


def test_a_bearer_token_is_sent_read_afresh_and_not_logged(recorder, tmp_path, caplog):
    with Served(alertmanager=[recorder.url], alertmanager_token="hush-0").running() as served:
        recorder.after_a_marker(served)
        assert recorder.authorization == "Bearer hush-0"

    (path := tmp_path / "token").write_text("hush-1\n")
    recorder.status = 401
    with Served(alertmanager=[recorder.url], alertmanager_token_file=path).running() as served:
        served.raise_alerts(alert("a", time.time()))
        eventually(lambda: "check alertmanager_token" in caplog.text)
        path.write_text("hush-2\r\n")
        eventually(lambda: recorder.authorization == "Bearer hush-2")
        recorder.status = 200
        eventually(lambda: ("a", "firing") in recorder.posts)
    assert "hush" not in caplog.text


def test_a_slow_device_clock_still_pages(start_alertmanager):
    url, slow = start_alertmanager(), time.time() - 3600
    with Served(alertmanager=[url]).running() as served:
        served.publish([forecast("a", slow)])
        served.raise_alerts(alert("a", slow), alert("b", slow, kind="silent"))
        eventually(lambda: len(get_json(f"{url}/api/v2/alerts")) == 2)
        eventually(lambda: not unposted(served))


def test_an_old_record_is_shown_as_held_until_its_series_goes_on(recorder):
    slow = time.time() - DAY
    with Served(alertmanager=[recorder.url]).running() as served:
        served.publish([forecast("a", slow)])
        served.has_taken(1)
        served.raise_alerts(alert("a", slow), recorded=slow)
        assert eventually(lambda: unposted(served)) == {"a": "old"}
        time.sleep(2 * backlog.WATCH_SECONDS)
        assert recorder.after_a_marker(served) == []
        assert 'serve_alerts_unposted{reason="old"} 1.0' in get(f"{served.url}/metrics")[1]
        served.publish([forecast("a", slow + 60)])
        eventually(lambda: ("a", "firing") in recorder.posts)


def test_a_series_that_is_catching_up_pages_no_one_though_its_records_are_new(monkeypatch):
    clock = SimpleNamespace(now=time.time())
    clock.time = clock.monotonic = lambda: clock.now
    monkeypatch.setattr(backlog, "time", clock)
    monkeypatch.setattr(backlog, "WATCH_SECONDS", 5)
    store, then = Store(WebSettings()), clock.now - DAY
    judge = backlog.Backlog(store, timedelta(minutes=15))
    store.take_alerts([alert("a", then)], recorded=clock.now)

    def released_after_a_second(advance):
        clock.now += 1
        store.take_forecasts([forecast("a", store.get("a").time + advance if store else then)])
        return bool(judge.release(store.alerts.firing().values(), clock.now))

    assert not any(released_after_a_second(60) for _ in range(100))
    assert [released_after_a_second(0) for _ in range(6)][-1]
