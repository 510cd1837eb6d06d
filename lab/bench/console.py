"""Times each feature of administration through each interface, on a usual site and on one ten times its size."""

import asyncio
import itertools
import json
import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from statistics import median
from string import Template
from tempfile import TemporaryDirectory

import cv2
import httpx

from doorward.bus import procedures as p
from doorward.bus.errors import Problem
from doorward.bus.permissions import OperatorRole
from doorward.bus.records import Profile
from doorward.lab.bench import workplace
from doorward.lab.bench.features import FEATURES, Feature
from doorward.lab.bench.figures import Figure, Peer
from doorward.lab.bench.inputs import Inputs
from doorward.lab.bench.timing import peak_mb, wall_s
from doorward.lab.bench.workplace import Size
from doorward.lab.mosquitto import mosquitto
from doorward.lab.people.faces import face
from doorward.lab.simulated_site import SimulatedSite, door_settings, free_port, make_site, run_simulated_site
from doorward.ops.backup.scheduled import set_up
from doorward.services.console.tokens import Tokens
from doorward.shared.readers.writers import write_table
from doorward.shared.site.admin import command_admin, shell_operator
from doorward.shared.site.backup_settings import Backup
from doorward.shared.site.door_control import DoorControl, require_done
from doorward.shared.site.folder import Site
from doorward.shared.site.units import Unit, units_of

SIZES = (Size(200, 3, 100_000), Size(2_000, 30, 1_000_000))
QUICK_SIZES = (Size(100, 3, 1_000),)
TRIES = {"command": 1, "console": 5, "api": 5}
SERVICES = ("registry", "fusion-decider", "door-actuator", "alerts", "metrics")
WAYS = [{"require": ["card", "pin"]}, {"require": ["fingerprint", "face"]}]

_numbers = itertools.count(5_000_000)


def console(inputs: Inputs) -> Iterator[Figure]:
    """The sites run one after the other, so that the idle services of one do not slow the other."""
    columns = []
    for size in QUICK_SIZES if inputs.quick else SIZES:
        with (
            TemporaryDirectory(prefix="doorward-") as name,
            _taking_alerts() as hook,
            open_desk(new_site(Path(name), size, hook)) as desk,
        ):
            columns.append(dict(_measure(desk, quick=inputs.quick)))
    for (work, unit), value in columns[-1].items():
        yield Figure(work, value, unit, None if inputs.quick else Peer("usual", columns[0][work, unit]))


def _measure(desk: "Desk", *, quick: bool) -> Iterator[tuple[tuple[str, str], float]]:
    for feature in FEATURES:
        turns = itertools.count()
        for interface, tries in TRIES.items():
            if getattr(feature, interface):
                mine = itertools.islice(turns, 1 if quick or feature.once else tries)
                times_s = [desk.time(feature, interface, turn) for turn in mine]
                yield (f"{feature.name}: {interface}", "ms"), median(times_s) * 1000
    for service in ("registry", "console"):
        pid = desk.simulation.supervisor.processes[Unit(service)].pid
        yield (f"Peak memory of the {service}", "MB"), peak_mb(pid)


@dataclass
class Desk:
    """An administrator's three ways into one running site."""

    simulation: SimulatedSite
    client: httpx.Client
    doors: DoorControl
    scratch: Path

    def time(
        self,
        feature: Feature,
        interface: str,
        turn: int,
        clock: Callable[[Callable[[], object]], float] = wall_s,
    ) -> float:
        """Seconds for one try. Each `turn` of a feature is about another person."""
        text = Template(getattr(feature, interface))
        filled = text.substitute({name: self._value(name, turn) for name in text.get_identifiers()})
        seconds = clock(
            partial(self._run if interface == "command" else partial(self._ask, interface), filled)
        )
        for order in ("locked-down", "normal") if feature.moves_locks else ():
            require_done(asyncio.run(self.doors.order([*self.simulation.boards], order)), "resetting")
        return seconds

    def _run(self, command: str) -> None:
        done = subprocess.run(
            [
                sys.executable,
                "-m",
                "doorward.cli",
                *shlex.split(command),
                "--site",
                self.simulation.site.folder,
            ],
            input="147369\n",  # For the one that asks for a PIN.
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"DOORWARD_PASSWORD": workplace.PASSWORD},
        )
        if done.returncode:
            raise Problem(f"`doorward {command}` failed: {done.stderr.strip()}")

    def _ask(self, interface: str, request: str) -> None:
        """A form is followed to the page that it leads to."""
        method, path, body = [*request.split(" ", 2), ""][:3]
        content = Path(body[1:]).read_bytes() if body.startswith("@") else body.encode()
        path = f"/api/v1{path}" if interface == "api" and path.startswith("/") else path
        kind = "application/json" if interface == "api" else "application/x-www-form-urlencoded"
        if method == "UPLOAD":
            answer = self.client.post(path, files={"file": content})
        else:
            answer = self.client.request(method, path, content=content, headers={"content-type": kind})
        if answer.is_error:
            raise Problem(f"{method} {path} failed: {answer.text[:200]}")

    def _value(self, name: str, turn: int) -> object:
        """What a `$name` in `FEATURES` stands for."""
        admin, settings = self.simulation.admin, self.simulation.site.settings

        def ask(procedure: p.Procedure[p.Q, p.A], request: p.Q) -> p.A:
            return asyncio.run(admin.ask(procedure, request))

        def renamed() -> list[tuple[str, str]]:
            return [
                (one.person.id, f"Person {new}") for one in asyncio.run(admin.list_people(visitors=False))
            ]

        def sheet() -> Path:
            write_table(path := self.scratch / "sheet.csv", ("id", "name"), renamed())
            return path

        def portrait() -> Path:
            cv2.imwrite(str(path := self.scratch / "portrait.jpg"), face(0, 0).pixels)
            return path

        def draft() -> object:
            return self.client.post(
                "/enrol", data={"id": turn, "key": person().key, "agreed": "on"}
            ).url.params

        def person() -> Profile:
            return ask(p.GET_PERSON, p.RecordId(id=str(turn)))

        def visitor() -> Profile:
            return ask(p.LIST_PEOPLE, p.PeopleQuery(visitors=True, limit=1)).profiles[0]

        new, today = next(_numbers), datetime.now(UTC).date()
        values = {
            "new": new,
            "id": turn,
            "key": lambda: person().key,
            "card": lambda: person().cards[0].key,
            "card_number": workplace.FIRST_CARD + turn,
            "visitor": lambda: visitor().person.id,
            "visitor_key": lambda: visitor().key,
            "alarm": lambda: ask(p.GET_ALARMS, p.Nothing()).alarms[0].id,
            "draft": draft,
            "portrait": portrait,
            "year_ago": today - timedelta(workplace.LOG_DAYS),
            "day": today - timedelta(180),
            "month_on": today - timedelta(151),
            "later": today + timedelta(30 + turn),
            "doors": " ".join(settings.doors),
            "door_fields": "&".join(f"door={door}" for door in settings.doors),
            "operator": workplace.OPERATOR,
            "password": workplace.PASSWORD,
            "metrics": settings.metrics and f"http://127.0.0.1:{settings.metrics.port}/metrics",
            "scratch": self.scratch,
            "sheet": sheet,
            "renaming": lambda: json.dumps({"people": [{"id": id, "name": name} for id, name in renamed()]}),
        }
        return value() if callable(value := values[name]) else value


def new_site(folder: Path, size: Size, hook: str) -> Site:
    """Its doors take a card and a PIN, or a finger and a face, and may decide alone."""
    names = [*workplace.DOORS, *(f"door-{n}" for n in range(len(workplace.DOORS), size.doors))]
    sources, rules = workplace.SOURCES | {"card": "files"}, {"policy": WAYS, "offline_hours": 24}
    site = make_site(
        folder / "site",
        doors={
            name: door_settings(folder, name, sources) | rules | {"standby_port": free_port()}
            for name in names
        },
        broker={"kind": "mosquitto", "port": free_port(), "tls": True},
        metrics={"port": free_port()},
        alerts={"destinations": {"hook": {"url": hook, "kinds": ["fire"]}}},
    )
    workplace.furnish(site, size)
    (folder / "backups").mkdir()
    return set_up(site, Backup(folder=folder / "backups"), workplace.PASSWORD)


@contextmanager
def open_desk(site: Site) -> Iterator[Desk]:
    units = [unit for unit in units_of(site, *site.identities()) if unit.service in SERVICES]
    with ExitStack() as stack:
        stack.enter_context(mosquitto(site))
        simulation = stack.enter_context(run_simulated_site(site, [Unit("console")], core=units))
        doors = DoorControl(admin := command_admin(site), site)
        stack.enter_context(admin.bus).wait_connected(10)
        client = stack.enter_context(workplace.browser(site))
        token = Tokens(site, shell_operator()).make("bench", OperatorRole.ADMINISTRATOR)
        client.headers["authorization"] = f"Bearer {token}"
        yield Desk(simulation, client, doors, site.folder.parent)


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response_only(200)
        self.end_headers()


@contextmanager
def _taking_alerts() -> Iterator[str]:
    """Runs a web hook, and gives its address."""
    with HTTPServer(("127.0.0.1", 0), _Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"json://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
