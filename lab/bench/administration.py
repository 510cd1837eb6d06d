"""How much an administrator's heaviest work delays a door, and how soon a lock-down locks."""

import asyncio
import os
import re
import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median

import httpx

from doorward.bus import procedures as p
from doorward.bus.errors import Problem
from doorward.lab.bench.figures import Figure, Target
from doorward.lab.bench.inputs import Inputs
from doorward.lab.bench.workplace import DOORS, signed_in
from doorward.lab.simulated_site import SimulatedSite
from doorward.lab.soak.checks import chain_faults
from doorward.shared.site.units import Unit

DOOR = DOORS[0]
SIZE, QUICK_SIZE = (20_000, 1_000_000), (200, 10_000)
"""People to import, and audit rows."""
ENROLLED = 200
PACE_S = 0.03
ALLOWED_DELAY = Target("at most", 100)


def administration(inputs: Inputs) -> Iterator[Figure]:
    """The door is opened by a code, again and again: that asks of the registry all that a finger does."""
    people, rows = QUICK_SIZE if inputs.quick else SIZE
    services = Unit("fusion-decider"), Unit("door-actuator", DOOR, ("--door", DOOR))
    with signed_in(ENROLLED, rows, *services) as (simulation, client):
        grant = p.CodeGrant(id="0", door=DOOR, allow=True)
        answer_ms = partial(
            _answer_ms, simulation, str(asyncio.run(simulation.admin.ask(p.GRANT_CODE, grant)).code)
        )
        usual_ms = median(_during(lambda: time.sleep(3), answer_ms))
        yield Figure("A door's answer, with no administrator at work", usual_ms, "ms")
        works: dict[str, Callable[[], object]] = {
            f"an import of {people:,} people": partial(_import, client, people, "Imported"),
            "an import that renames them all": partial(_import, client, people, "Renamed"),
            "an export of them": partial(_download, client, "/people.csv"),
            f"an export of {rows:,} audit rows": partial(_download, client, "/audit.csv"),
            "a search of them all": partial(_download, client, "/audit?search=nowhere"),
            "an erasure": lambda: asyncio.run(simulation.admin.ask(p.ERASE, p.RecordId(id="1"))),
            "a backup": partial(_back_up, simulation),
        }
        for name, work in works.items():
            delay_ms = max(_during(work, answer_ms)) - usual_ms
            yield Figure(f"  The longest delay during {name}", delay_ms, "ms", target=ALLOWED_DELAY)
        slowest_ms = max(_lock_down_ms(simulation, client, answer_ms) for _ in range(inputs.repeats(20)))
        yield Figure("Lock-down to locked, at worst", slowest_ms, "ms", target=Target("at most", 500))
        began = time.perf_counter()
        if faults := len(chain_faults(simulation)):
            raise Problem(f"the audit log's chain has {faults:,} faults")
        yield Figure(f"Verifying {rows:,} audit rows", time.perf_counter() - began, "s")


def _during(work: Callable[[], object], answer_ms: Callable[[], float]) -> list[float]:
    with ThreadPoolExecutor(1) as thread:
        working, times = thread.submit(work), [answer_ms()]
        while not working.done():
            time.sleep(PACE_S)
            times.append(answer_ms())
        working.result()
    return times


def _answer_ms(simulation: SimulatedSite, code: str) -> float:
    began = time.perf_counter()
    decision = asyncio.run(simulation.admin.open_by_code(DOOR, "0", code))
    if decision.outcome != "accept":
        raise Problem(f"the door refused: {decision.reason}")
    return (time.perf_counter() - began) * 1000


def _lock_down_ms(simulation: SimulatedSite, client: httpx.Client, unlock: Callable[[], object]) -> float:
    board = simulation.boards[DOOR]
    unlock()
    time.sleep(0.2)
    if not board.unlocked:
        raise Problem("the door did not unlock")
    began = time.perf_counter()
    client.post("/doors/lock-down", data={"door": DOORS[::-1]}, follow_redirects=False)
    while board.unlocked:
        time.sleep(0.001)
    ms = (time.perf_counter() - began) * 1000
    client.post("/doors/end-lock-down", data={"door": DOOR})
    return ms


def _import(client: httpx.Client, count: int, name: str) -> None:
    sheet = "id,name\n" + "".join(f"staff-{number},{name} person {number}\n" for number in range(count))
    preview = client.post("/people/import", files={"file": sheet.encode()}).raise_for_status().text
    form = dict(re.findall(r'name="(upload|preview)" value="([^"]+)"', preview))
    client.post("/people/import/confirm", data=form).raise_for_status()


def _download(client: httpx.Client, path: str) -> None:
    with client.stream("GET", path) as response:
        for _ in response.raise_for_status().iter_raw():
            pass


def _back_up(simulation: SimulatedSite) -> None:
    folder = simulation.site.folder
    subprocess.run(
        [sys.executable, "-m", "doorward.cli", "backup", folder / "bench.backup", "--site", folder],
        env=os.environ | {"DOORWARD_PASSPHRASE": secrets.token_hex()},
        stdout=subprocess.DEVNULL,
        check=True,
    )
