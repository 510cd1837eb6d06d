"""Alerts as they arrive, at a mail server and a web server on loopback."""

import asyncio
import email.policy
import json
import logging
import shutil
import threading
import time
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from logging.handlers import BufferingHandler
from pathlib import Path
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import httpx
import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from apprise.plugins.slack import NotifySlack

from doorward.bus import procedures as p
from doorward.bus.embedded import embedded_broker
from doorward.bus.messages import Decision, new_token
from doorward.bus.reports import Alarm, Alarms, DoorState
from doorward.bus.standbys import Standby, Standbys
from doorward.bus.topics import ALARMS, DECISION, STANDBYS, STATE
from doorward.cli.launch import launch
from doorward.lab.simulated_site import free_port
from doorward.ops.backup.archive import _kept_files
from doorward.ops.bundles import make_bundle
from doorward.ops.certificates.authority import Authority
from doorward.services.alerts import delivery, incidents, machine, observer, sending, service, wording
from doorward.services.alerts.incidents import Announcement, Condition, Incident, Observation, Patience
from doorward.services.alerts.state import read_state
from doorward.services.console.setup import address, setup_token
from doorward.shared.site.alert_settings import Destination
from doorward.shared.site.folder import ALERTS, BACKUP, CONSOLE, DECIDER, JSON_FEED, REGISTRY, Site
from doorward.shared.site.simulated_inputs import work_input

SECRET = "s3cret-for-tests"
NAME = "<b>Ada</b> & *co* <!channel> @everyone\r\nBcc: x@example.org"
LETTER = wording.Letter(title="A title", body="A body", severity="info")
LOCK = {"simulated": True, "contact": True, "request_to_exit": True}
DOOR = {"lock": LOCK, "sensors": {"card": {"source": "files"}}, "policy": {"require": ["card"]}}


@pytest.fixture
def web():
    """Keeps each request that it takes. `answers[path]` is another status, or `stall`."""
    got, answers, released = [], {}, threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body, status = (
                json.loads(self.rfile.read(int(self.headers["content-length"]))),
                answers.get(self.path, 200),
            )
            if status == "stall":
                released.wait()
                return
            if status == 200:
                got.append(body | {"path": self.path})
            self.send_response(status)
            self.end_headers()
            self.wfile.write(b"ok" if status == 200 else self.path.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        host = f"127.0.0.1:{server.server_port}"
        yield SimpleNamespace(
            got=got,
            answers=answers,
            host=host,
            url=lambda path: f"json://{host}{path}",
            titles=lambda path: [
                one["title"].removeprefix("[doorward] ") for one in got if one["path"] == path
            ],
        )
        released.set()
        server.shutdown()


@pytest.fixture
def mail():
    got = []

    class Handler:
        async def handle_RCPT(self, _server, _session, envelope, recipient, _options):
            if recipient.startswith("gone"):
                return "550 no such mailbox"
            envelope.rcpt_tos.append(recipient)
            return "250 OK"

        async def handle_DATA(self, _server, _session, envelope):
            got.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    def authenticate(_server, _session, _envelope, _mechanism, login):
        return AuthResult(success=login.password == SECRET.encode(), handled=False)

    server = Controller(
        Handler(), "127.0.0.1", free_port(), authenticator=authenticate, auth_require_tls=False
    )
    server.start()

    def url(to="guard@example.org", password=SECRET):
        return f"mailto://door:{password}@127.0.0.1:{server.port}?from=door@example.org&to={to}"

    yield SimpleNamespace(got=got, url=url)
    server.stop()


@pytest.fixture
def quick(monkeypatch):
    """The same rules, in fractions of a second."""
    for kind, patience in incidents.PATIENCE.items():
        monkeypatch.setitem(incidents.PATIENCE, kind, Patience(0.6 * bool(patience.raise_s), 0.4))
    monkeypatch.setattr(incidents, "REPORT_SLACK_S", 0.2)
    monkeypatch.setattr(service, "TICK_S", 0.02)
    monkeypatch.setattr(service, "LISTEN_S", 0.1)
    monkeypatch.setattr(service, "STOP_S", 0.3)
    monkeypatch.setattr(delivery, "FIRST_PAUSE_S", 0.02)
    monkeypatch.setattr(delivery, "LONGEST_PAUSE_S", 0.1)
    monkeypatch.setattr(machine, "LOW_BYTES", 1)


@pytest.fixture
def alerting(new_site, quick):
    return lambda door=DOOR, more=None, **destinations: new_site(
        doors={"front": door}, alerts={"destinations": destinations}, **more or {}
    )


@pytest.fixture
def join(running):
    """Stands in for one of a site's services."""

    def joined(site, identity):
        bus = running(site.bus(identity, identity.door or "main"))
        bus.wait_connected()
        bus.report("ready")
        return bus

    return joined


def alerts(site):
    return launch(site, "alerts", None, None, None)


def send(url, letter=LETTER):
    return sending.send(Site(Path()), "one", Destination(url=url), letter)


def duress_letter():
    condition = Condition(kind="duress", subject="front", personal=f"Person: {NAME}")
    begun = Announcement(Incident(number=1, conditions=(condition,), since=0), cleared=False)
    return wording.write(begun, "Büro", ZoneInfo("Asia/Tokyo"), 0, names=True)


def test_a_forced_door_is_told_once_across_restarts_and_also_if_the_service_was_down(
    alerting, broker, start, services, mail, web, connect, eventually
):
    site = alerting(post={"url": mail.url()}, fire={"url": web.url("/fire"), "kinds": ["fire"]})
    broker(site)
    start(site, "registry", "door-actuator")
    ask = connect(site)
    forced, cleared = "[doorward] Door forced open: front", "[doorward] Cleared: Door forced open: front"
    with alerts(site):
        work_input(site, "front", "contact", True)
        eventually(lambda: mail.got and read_state(site.alerts_folder / "state.json").known_alarms)
    with services(site, "alerts"):
        assert [one.title for one in ask(p.GET_ALERTS).incidents] == ["Door forced open: front"]
        work_input(site, "front", "contact", False)
        eventually(lambda: len(mail.got) == 2)
    time.sleep(0.3)
    work_input(site, "front", "contact", True)
    eventually(lambda: ask(p.GET_ALARMS).alarms[0].count == 2)
    work_input(site, "front", "contact", False)
    with alerts(site):
        eventually(lambda: len(mail.got) >= 4)
    assert [one["subject"] for one in mail.got] == [forced, cleared] * 2 and web.got == []


def test_names_reach_only_who_asks_and_a_dead_destination_holds_up_no_other(
    alerting, broker, join, web, doorward, eventually, capfd
):
    paths = {"plain": "/plain", "named": "/named", "stalled": "/stalled", "dead": f"/{SECRET}"}
    site = alerting(**{n: {"url": web.url(path), "names": n != "plain"} for n, path in paths.items()})
    web.answers |= {"/stalled": "stall", f"/{SECRET}": 503}
    broker(site)
    registry, decider, who = join(site, REGISTRY), join(site, DECIDER), {"person": "badge-7", "name": "Ada"}
    alarms = Alarms(
        alarms=(Alarm(id=new_token(), kind="duress", door="front", time=time.time(), count=1, **who),)
    )
    spoof = Decision(
        attempt=new_token(), door="front", outcome="reject", cause="spoof", reason="", time=0, ms=1
    )
    expected = [
        "Duress: front",
        "Suspected spoof: front",
        "Cleared: Suspected spoof: front",
        "Cleared: Duress: front",
    ]
    with alerts(site):
        eventually(lambda: registry.publish(ALARMS, alarms) or web.titles("/plain"))
        decider.publish(DECISION, spoof, door="front")
        eventually(lambda: len(web.titles("/plain")) == 3)
        registry.publish(ALARMS, Alarms(alarms=()))
        eventually(lambda: web.titles("/plain") == web.titles("/named") == expected)
        status = eventually(
            lambda: "503" in (said := doorward(site, "doctor", "--service", "alerts")[1]) and said
        )
        assert "fault: destination dead: its server answered with HTTP status 503" in status
        eventually(lambda: read_state(site.alerts_folder / "state.json").waiting["plain"] == ())
        code, tested = doorward(site, "alerts", "test", "plain", "dead", "nobody")
        assert code == 1 and "plain took" in tested and "503" in tested and "no such destination" in tested
        listed = doorward(site, "alerts")[1] + doorward(site, "alerts", "--json")[1]
    assert [one["path"] for one in web.got if "Ada (badge-7)" in one["message"]] == ["/named"]
    stored = (site.alerts_folder / "state.json").read_text()
    shown = stored + listed + tested + status + "".join(capfd.readouterr())
    assert "Duress" in stored and not [word for word in (SECRET, "Ada", "badge-7") if word in shown]
    web.answers.clear()
    with alerts(site):
        eventually(lambda: web.titles(f"/{SECRET}") == web.titles("/stalled") == expected)
        eventually(lambda: doorward(site, "doctor", "--service", "alerts")[0] == 0)


def test_outages_backups_and_a_full_disk(alerting, join, web, doorward, eventually, monkeypatch, tmp_path):
    more = {"backup": {"folder": str(tmp_path)}}
    site = alerting(DOOR | {"offline_hours": 1}, more, all={"url": web.url("/")})

    def told(*titles):
        eventually(lambda: len(web.got) >= len(titles))
        assert web.titles("/") == list(titles)
        web.got.clear()

    def say_alone(is_alone):
        alone = Standby(door="front", on_its_own=is_alone, has_heard=True, seconds_left=1, admits_until=None)
        buses[REGISTRY].publish(STANDBYS, Standbys(doors=(alone,)))

    with alerts(site):
        with embedded_broker("127.0.0.1", site.settings.broker.port, site.directory_path):
            time.sleep(1)  # The site is still starting.
            buses = {
                one: join(site, one) for one in (*site.identities(), CONSOLE, JSON_FEED) if one != ALERTS
            }
            actuator = buses[site.door_identities("front")[-1]]
            eventually(lambda: doorward(site, "doctor", "--service", "alerts")[0] == 0)
            for bus in buses.values():  # Now it hears each of them, before the door's state.
                bus.report("ready", "again")
            actuator.publish(STATE, DoorState(lock="locked", contact="closed", slowed=True), door="front")
            told("Repeated failures: front")
            time.sleep(0.2)
            buses[DECIDER].report("offline", "stopped")
            say_alone(True)
            told("Down: fusion-decider, door front")
            buses[DECIDER].report("ready")
            say_alone(False)
            told("Cleared: Down: fusion-decider, door front")
            buses[BACKUP].report("fault", "the last try failed")
            told("Old or failed: scheduled backups")
            monkeypatch.setattr(shutil, "disk_usage", lambda _: (10**11, 10**11, 0))
            told("Nearly full: the site's disk")
        told("Down: the broker")
        time.sleep(0.8)
        assert web.got == []


def test_a_service_that_never_starts_is_told_once_the_site_has_had_its_time(
    alerting, broker, web, eventually, monkeypatch
):
    monkeypatch.setattr(observer, "START_S", 0.2)
    broker(site := alerting(all={"url": web.url("/")}))
    with alerts(site):
        eventually(lambda: web.got)
    assert web.titles("/") == ["Down: registry, fusion-decider, card-reader (front) and 3 more"]


def test_the_consoles_button_reports_the_real_result(alerting, broker, start, web, doorward):
    broker(site := alerting(hook={"url": web.url(f"/{SECRET}")}))
    start(site, "registry", "console", "alerts")
    options = {"base_url": address(site), "headers": {"origin": address(site)}, "follow_redirects": True}
    with httpx.Client(trust_env=False, **options) as client:
        client.post("/setup", data={"token": setup_token(site), "password": SECRET, "again": SECRET})
        assert "hook took the test" in client.post("/alerts/test", data={"name": "hook"}).text
        web.answers[f"/{SECRET}"] = 404
        shown = client.post("/alerts/test", data={"name": "hook"}).text
    assert "HTTP status 404" in shown and SECRET not in shown and web.titles(f"/{SECRET}") == ["Test"]


def test_the_queue_is_bounded_and_a_message_that_is_refused_blocks_no_later_one(quick):
    sent = []

    def take(letter):
        sent.append(letter.title)
        return sending.Result("400", False, hopeless=True) if letter.title == "0" else sending.Result()

    async def deliver():
        queue = delivery.Delivery("one", take, (), lambda: queue.waiting or running.cancel())
        for number in range(150):
            queue.add(LETTER.model_copy(update={"title": str(number)}))
        await asyncio.wait([running := asyncio.create_task(queue.run())])

    asyncio.run(deliver())
    assert sent == ["0"] * 3 + [str(number) for number in range(51, 150)]


def test_users_text_stays_text_in_every_format(mail, web, monkeypatch):
    monkeypatch.setattr(NotifySlack, "webhook_url", f"http://{web.host}/slack")
    urls = [mail.url(), mail.url() + "&format=html", f"ntfy://{web.host}/topic", web.url("/?format=markdown")]
    for url in (*urls, "https://hooks.slack.com/services/T000/B000/XXXX"):
        assert send(url, duress_letter()) == sending.Result()
    (plain, html), (ntfy, markdown, slack) = mail.got, web.got
    assert plain["subject"] == ntfy["title"] == "[Büro] Duress: front" and "bcc" not in plain
    assert plain.get_content_type() == "text/plain" and "1970-01-01 09:00:00 JST" in plain.get_content()
    assert "<b>Ada</b> & *co*" in plain.get_content() and "<b>Ada</b> & *co*" in ntfy["message"]
    assert "&lt;b&gt;Ada" in html.get_body().get_content() and "\\*co\\*" in markdown["message"]
    assert "&lt;!channel&gt;" in slack["attachments"][0]["text"] and slack["mrkdwn"] is False
    assert "@everyone" not in ntfy["message"]


def test_a_failure_gives_its_cause_and_never_the_address(mail, web, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    # A handler of its own, since pytest also puts its one on loggers that pass nothing on.
    monkeypatch.setattr(logging.root, "handlers", [logged := BufferingHandler(10_000)])
    web.answers |= {f"/{SECRET}": 400, "/": 403, "/stall": "stall"}
    for url, cause in {
        f"json://127.0.0.1:{free_port()}/{SECRET}": "refused the connection",
        web.url(f"/{SECRET}?optional=yes"): "status 400",
        web.url("/stall?rto=0.1"): "in time",
        f"jsons://{web.host}/{SECRET}": "TLS failed",
        f"ntfy://{web.host}/{SECRET}": "status 403",
        mail.url(password=f"not-{SECRET}"): "refused the login",
        mail.url(to="gone@example.org"): "refused the mail",
    }.items():
        result = send(url)
        assert cause in result.trouble and not result.delivered and result.hopeless == ("400" in cause)
    assert not [one for one in logged.buffer if SECRET in one.getMessage() and one.name != "mail.log"]


def test_a_mail_that_reached_some_is_not_sent_to_them_again(mail):
    result = send(mail.url(to="guard@example.org,gone@example.org"))
    assert result.delivered and "only some" in result.trouble and len(mail.got) == 1


@pytest.mark.parametrize(
    ("destination", "mistake"),
    [
        (f'url = "{SECRET}"', "begins with a scheme"),
        (f'url = "nosuch://{SECRET}"', "Apprise cannot use"),
        (f'url = "slack://{SECRET}"', "Apprise cannot use"),
        (f'url = "https://example.org/{SECRET}"', "jsons://"),
        (f'url = "mailtos://door:{SECRET}@example.org?to=nobody"', "no valid recipient"),
        (f'url_file = "ntfys://{SECRET}"', "no such file"),
        ('url_file = "doorward.toml"', "one line"),
        (f'url = "ntfys://{SECRET}"\nkinds = ["flood"]', "kinds.0: must be 'forced-open'"),
    ],
)
def test_a_bad_address_or_kind_is_refused_with_the_settings(new_site, doorward, destination, mistake):
    site = new_site()
    site.settings_path.write_text(
        f"{site.settings_path.read_text()}\n[alerts.destinations.one]\n{destination}\n"
    )
    code, said = doorward(site, "init")
    assert code == 1 and "alerts.destinations.one" in said and mistake in said and SECRET not in said


def test_an_address_is_in_a_backup_and_in_no_bundle(alerting, tmp_path):
    tls = {"broker": {"kind": "mosquitto", "tls": True}}
    site = alerting(more=tls, one={"url": f"ntfys://{SECRET}"}, two={"url_file": "alerts/two.url"})
    (site.alerts_folder / "two.url").write_text(f"ntfys://{SECRET}\n")
    assert "alerts/two.url" in map(str, _kept_files(site))
    bundle = make_bundle(site, "front", tmp_path / "bundle")
    texts = [path.read_text() for path in bundle.folder.rglob("*") if path.is_file()]
    assert not [text for text in texts if SECRET in text or "alerter" in text]


@pytest.mark.parametrize(("days", "is_near"), [(20, True), (60, False)])
def test_a_certificate_is_read_from_the_port_that_serves_it(alerting, broker, start, days, is_near):
    metrics = {"port": free_port(), "certificate": "tls/own.crt", "key": "tls/own.key"}
    site = alerting(more={"metrics": metrics}, one={"url": "json://127.0.0.1"})
    Authority(site).certify(site.folder / "tls/own.crt", ["localhost"], timedelta(days=days))
    certificates, unread, seen = machine.Certificates(site), Observation(), Observation()
    certificates.look()
    certificates.add_to(unread)
    broker(site)
    start(site, "metrics")
    certificates.look()
    certificates.add_to(seen)
    assert unread.unknown and not seen.unknown and len(seen.present) == is_near
