"""Runs a site's services as child processes, restarts those that die, and leaves none behind."""

import fcntl
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import structlog

from doorward.bus.errors import Problem
from doorward.bus.identity import Role, Seat
from doorward.shared.deploy.local_health import LocalHealth
from doorward.shared.deploy.mosquitto import answers
from doorward.shared.deploy.placement import is_bundle, local_seats
from doorward.shared.health import Health
from doorward.shared.site import ADMIN, Site

START_S = 240.0
"""A first start compiles the matchers, which takes minutes on a small computer."""
STOP_S = 5.0
WATCH_S = 0.25
RESTART_S = 2.0
"""The least time between two starts of one service."""
LOG_BYTES = 10_000_000

log = structlog.get_logger()


@dataclass(frozen=True)
class Unit:
    """One process."""

    service: str
    instance: str = "main"
    options: tuple[str, ...] = ()
    environment: tuple[tuple[str, str], ...] = ()

    @property
    def name(self) -> str:
        return f"{self.service}.{self.instance}"


BROKER = Unit("broker")


def units_of(site: Site, seats: Iterable[Seat]) -> list[Unit]:
    units = []
    for seat in seats:
        if seat.role == Role.MATCHER:
            names = site.settings.algorithms(seat.modalities[0])
            units += [Unit(seat.service, name, ("--algorithm", name)) for name in names]
        else:
            units.append(
                Unit(seat.service, seat.door, ("--door", seat.door)) if seat.door else Unit(seat.service)
            )
    return units


def core_units(site: Site) -> list[Unit]:
    """All that doors need in order to open, as far as it belongs on this machine."""
    return [BROKER] * (site.settings.broker.kind == "embedded") + units_of(site, local_seats(site))


@contextmanager
def only_supervisor(site: Site) -> Iterator[None]:
    """A second `up` would find the first one's broker, and double every service on it."""
    with (site.folder / ".up").open("w") as marker:
        try:
            fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Problem(f"{site.folder} is already up") from None
        yield


class Supervisor:
    """Entering it returns once every service is up. Each writes to its own file in the site's `logs`."""

    def __init__(self, site: Site, units: Iterable[Unit]) -> None:
        self._site, self._units = site, list(units)
        self.processes: dict[Unit, subprocess.Popen[bytes]] = {}
        self._started_at: dict[Unit, float] = {}
        self._stopping = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="supervisor", daemon=True)
        self._bus = None if is_bundle(site) else site.bus(ADMIN)
        self.health = Health(self._bus) if self._bus else LocalHealth(site, local_seats(site))

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.callback(self._stop_all)
            if BROKER in self._units:
                self._start(BROKER)
                broker = self._site.settings.broker
                while not answers(broker.host, broker.port):
                    self._check_all_live()
                    time.sleep(0.02)
            if self._bus:
                stack.enter_context(self._bus)
            self._wait_for([])
            for unit in self._units:
                if unit != BROKER:
                    self._start(unit)
            self._wait_for([unit for unit in self._units if unit != BROKER])
            self._watcher.start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._watcher.join()
        self._stack.close()

    def log_path(self, unit: Unit) -> Path:
        return self._site.folder / "logs" / f"{unit.name}.log"

    def _start(self, unit: Unit) -> None:
        self._started_at[unit] = time.monotonic()
        # -P: a folder named doorward in the working directory must not be imported in our place.
        command = [sys.executable, "-P", "-m", "doorward.cli", "run", unit.service, *unit.options]
        self.log_path(unit).parent.mkdir(mode=0o700, exist_ok=True)
        with self.log_path(unit).open("ab") as output:
            self.processes[unit] = subprocess.Popen(
                [*command, "--site", str(self._site.folder), "--supervised"],
                stdin=subprocess.PIPE,  # It closes even if this process is killed, and the child then stops.
                stdout=output,
                stderr=output,
                start_new_session=True,  # Ctrl-C comes here alone, so that services stop in order.
                env={
                    "OPENBLAS_NUM_THREADS": "1",
                    "OMP_NUM_THREADS": "1",
                    **os.environ,
                    **dict(unit.environment),
                },
            )

    def _wait_for(self, units: list[Unit]) -> None:
        """A device's fault does not hold up the start: it may be plugged in later."""
        give_up_at = time.monotonic() + START_S
        while True:
            self._check_all_live()
            if self._bus and BROKER not in self._units:
                self._bus.wait_connected()
            late = [
                u for u in units if self.health.status(u.service, u.instance).state in ("offline", "starting")
            ]
            if (not self._bus or self._bus.connected) and not late:
                return
            if time.monotonic() > give_up_at:
                raise Problem(f"a service did not start in time; see {self.log_path((late or [BROKER])[0])}")
            time.sleep(0.05)

    def _check_all_live(self) -> None:
        for unit, process in self.processes.items():
            if process.poll() is not None:
                last_line = ["", *self.log_path(unit).read_text(errors="replace").splitlines()][-1]
                raise Problem(f"{unit.service} could not start: {last_line.removeprefix('error: ')}")

    def _watch(self) -> None:
        while not self._stopping.wait(WATCH_S):
            for unit, process in list(self.processes.items()):
                try:
                    if process.poll() is not None and time.monotonic() - self._started_at[unit] > RESTART_S:
                        log.warning("restarting", unit=unit.name, exit_code=process.returncode)
                        process.communicate()
                        self._start(unit)
                    self._rotate(self.log_path(unit))
                except OSError as error:
                    log.warning("could not look after a service", unit=unit.name, why=str(error))

    @staticmethod
    def _rotate(path: Path) -> None:
        if path.exists() and path.stat().st_size > LOG_BYTES:
            path.with_suffix(".old").write_bytes(path.read_bytes())
            os.truncate(path, 0)

    def _stop_all(self) -> None:
        # The broker goes last, so that the others can say that they stopped.
        services = [process for unit, process in self.processes.items() if unit != BROKER]
        for group in (services, [process for unit, process in self.processes.items() if unit == BROKER]):
            for process in group:
                process.terminate()
            for process in group:
                try:
                    process.communicate(timeout=STOP_S)
                except subprocess.TimeoutExpired:
                    process.kill()
                    process.wait()
