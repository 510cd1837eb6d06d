"""Times the HTTP API with a large staff, and watches memory while it exports the audit log."""

import random
from collections.abc import Iterator
from functools import partial
from statistics import median

import httpx
import psutil

from doorward.bus.errors import Problem
from doorward.bus.permissions import OperatorRole
from doorward.lab.bench.commands import run_doorward
from doorward.lab.bench.figures import Figure, Target
from doorward.lab.bench.inputs import Inputs
from doorward.lab.bench.timing import peak_mb, wall_s
from doorward.lab.bench.workplace import signed_in
from doorward.services.console.tokens import Tokens
from doorward.shared.site.admin import shell_operator

SIZE, QUICK_SIZE = (20_000, 1_000_000), (200, 10_000)
"""People, and audit rows."""
GROWTH = Target("at most", 10)
"""In MB. Holding even twelve bytes of each of a million rows would exceed it."""


def api(inputs: Inputs) -> Iterator[Figure]:
    people, rows = QUICK_SIZE if inputs.quick else SIZE
    with signed_in(people // 2, 0) as (simulation, _):
        listing = partial(run_doorward, "people", "--site", simulation.site.folder)
        seconds = median(listing() for _ in range(inputs.repeats(7)))
        yield Figure(f"doorward people, {people // 2:,} people", seconds, "s", target=Target("at most", 1))
    with signed_in(people, rows) as (simulation, client):
        token = Tokens(simulation.site, shell_operator()).make("bench", OperatorRole.ADMINISTRATOR)
        client.headers["authorization"] = f"Bearer {token}"
        chosen = random.Random(0).choices(range(people), k=inputs.repeats(200))
        one_ms = median(_get_ms(client, f"/api/v1/people/{number}") for number in chosen)
        yield Figure(f"One person of {people:,}", one_ms, "ms", target=Target("at most", 10))
        yield Figure("A page of 100", median(_pages_ms(client)), "ms", target=Target("at most", 30))
        early_mb, late_mb = _peaks_in_export(client, rows)
        work = f"Growth of peak memory from a tenth of an export of {rows:,} rows to its end"
        yield Figure(work, late_mb - early_mb, "MB", target=GROWTH)
        renamed = {"people": [{"id": str(number), "name": f"Renamed {number}"} for number in range(people)]}
        seconds = wall_s(lambda: client.patch("/api/v1/people", json=renamed).raise_for_status())
        yield Figure("Renaming them all in one request", seconds, "s")


def _get_ms(client: httpx.Client, path: str) -> float:
    return wall_s(lambda: client.get(path).raise_for_status()) * 1000


def _pages_ms(client: httpx.Client) -> Iterator[float]:
    path = "/api/v1/people?limit=100"
    while path:
        yield _get_ms(client, path)
        path = client.get(path).json()["next"]


def _peaks_in_export(client: httpx.Client, rows: int) -> tuple[float, float]:
    """The summed peaks of the broker, the registry and the console: after a tenth of the rows, and after all."""
    services = psutil.Process().children()
    lines, early_mb = 0, 0.0
    with client.stream("GET", "/api/v1/audit/export") as answer:
        for chunk in answer.raise_for_status().iter_bytes():
            lines += chunk.count(b"\n")
            if not early_mb and lines >= rows / 10:
                early_mb = sum(peak_mb(one.pid) for one in services)
    if lines < rows:
        raise Problem(f"the export has {lines:,} of {rows:,} rows")
    return early_mb, sum(peak_mb(one.pid) for one in services)
