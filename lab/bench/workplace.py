"""Sites full of people and audit rows, for the benchmarks of administration."""

import json
import random
import secrets
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import httpx

from doorward.bus import procedures as p
from doorward.bus.changes import CalendarChange, GroupChange, PersonChange
from doorward.bus.records import Access, Templates
from doorward.lab.simulated_site import SimulatedSite, door_settings, make_site, run_simulated_site
from doorward.ops.supervisor import BROKER
from doorward.services.console.setup import address, setup_token
from doorward.services.registry import (
    alarms,
    audit,
    galleries,
    groups,
    passcodes,
    people,
    schedules,
    visitors,
)
from doorward.services.registry.database import open_database
from doorward.services.registry.vault import Vault
from doorward.shared.site.folder import Site
from doorward.shared.site.hours import read_hours
from doorward.shared.site.units import Unit

DOORS = ("front", "lab", "store")
SOURCES = {"fingerprint": "files", "face": "files"}
LOG_DAYS = 360
FIRST_CARD = 9_000_000
ALARMS = 11
"""One for each try at acknowledging."""
OPERATOR = "bench"
PASSWORD = secrets.token_hex()


class Size(NamedTuple):
    people: int
    doors: int
    rows: int
    """Of the audit log, as it is stored."""


@contextmanager
def signed_in(population: int, rows: int, *services: Unit) -> Iterator[tuple[SimulatedSite, httpx.Client]]:
    """Runs a console with its broker and registry, and signs a client in. Every row of the log is an accept."""
    with TemporaryDirectory(prefix="doorward-") as name:
        site = make_site(Path(name), doors={door: door_settings(Path(name), door, SOURCES) for door in DOORS})
        with _writing(site) as (db, vault):
            _write_log(db, site, _add_people(db, vault, site, population), rows, [("accept",)])
        core = [BROKER, Unit("registry"), Unit("console")]
        with run_simulated_site(site, services, core=core) as simulation, browser(site) as client:
            yield simulation, client


@contextmanager
def browser(site: Site) -> Iterator[httpx.Client]:
    """Signs in to a new console, as its first administrator."""
    url = address(site)
    with httpx.Client(
        base_url=url, headers={"origin": url}, trust_env=False, timeout=300, follow_redirects=True
    ) as client:
        login = {"name": OPERATOR, "password": PASSWORD, "again": PASSWORD}
        client.post("/setup", data={"token": setup_token(site), **login}).raise_for_status()
        yield client


def furnish(site: Site, size: Size) -> None:
    """Fills a site as a year of work would, with two groups for each door and a visitor for every ten people."""
    doors, now = site.settings.doors, datetime.now(UTC)
    with _writing(site) as (db, vault):
        schedules.change_calendar(db, CalendarChange(country="ES", region="MD"), OPERATOR)
        teams = {f"team-{n}": door for n, door in enumerate([*doors] * 2)}
        for team, door in teams.items():
            its = {"doors": tuple({DOORS[0], door}), "windows": read_hours("Mon-Fri 07:00-20:00")}
            groups.change(db, GroupChange(name=team, on_holidays=False, **its), OPERATOR)
        keys = _add_people(db, vault, site, size.people)
        for n in range(size.people):
            theirs = {"groups": (f"team-{n % len(teams)}",), "add_cards": (str(FIRST_CARD + n),)}
            people.change(db, vault, PersonChange(id=str(n), **theirs), OPERATOR)
            passcodes.set_pin(db, vault, p.Pin(id=str(n), pin="258036"), doors, OPERATOR)
        days = {"first_day": now.date(), "last_day": now.date() + timedelta(7)}
        for n in range(size.people // 10):
            visitor = p.NewVisitor(name=f"Simulated visitor {n}", visit=Access(doors=DOORS[:1]), **days)
            visitors.add(db, vault, visitor, doors, now, OPERATOR)
        for key in keys[-ALARMS:]:
            alarms.raise_for(db, audit.Entry(kind="duress", door=DOORS[0], person=key))
        _write_log(db, site, keys, size.rows, [("accept", "unlocked")] * 19 + [("reject",)])


@contextmanager
def _writing(site: Site) -> Iterator[tuple[sqlite3.Connection, Vault]]:
    vault = Vault(site.storage_key_path)
    with closing(open_database(site.database_path)) as db, db, vault.chain.extending(db):
        db.execute("PRAGMA cache_size = -500000")  # In kB. The log's indexes are written at random.
        yield db, vault


def _add_people(db: sqlite3.Connection, vault: Vault, site: Site, count: int) -> list[str]:
    """Gives their keys. Their templates are noise, so no matcher can run."""
    chance, keys = random.Random(0), []
    algorithms = {modality: site.settings.algorithms(modality)[0] for modality in site.settings.modalities}
    for number in range(count):
        people.change(db, vault, PersonChange(id=str(number), name=f"Simulated person {number}"), OPERATOR)
        keys.append((row := people.find(db, str(number)))["key"])
        for modality, algorithm in algorithms.items():
            templates = Templates(algorithm=algorithm, version=1, packed=(chance.randbytes(2000),) * 3)
            galleries.store(db, vault, row, modality, templates)
    return keys


def _write_log(
    db: sqlite3.Connection, site: Site, keys: Sequence[str], rows: int, attempts: Sequence[Sequence[str]]
) -> None:
    """Spreads rows over the last `LOG_DAYS`. Each attempt has the kinds of row of one of `attempts`."""
    chance, doors, now = random.Random(0), list(site.settings.doors), time.time()
    evidence = json.dumps({modality: chance.uniform(4, 15) for modality in site.settings.modalities})

    def made() -> Iterator[tuple[str | None, ...]]:
        while True:
            door, key, attempt = chance.choice(doors), chance.choice(keys), chance.randbytes(16).hex()
            for kind in chance.choice(attempts):
                said = (key, "recognised", evidence) if kind == "accept" else (None, "", "{}")
                yield (kind, door, *said, attempt)

    db.executemany(
        """INSERT INTO audit (time, kind, door, person, reason, evidence, attempt, awaits_lock)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?2 = 'accept')""",
        ((now - (1 - n / rows) * LOG_DAYS * audit.DAY_S, *row) for n, row in enumerate(islice(made(), rows))),
    )
