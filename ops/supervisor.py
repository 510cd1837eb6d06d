"""Runs a site's services as child processes, restarts those that die, and leaves none behind."""

import fcntl
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Self

import structlog

from doorward.bus.errors import Problem
from doorward.bus.link import answers
from doorward.ops.local_health import LocalHealth
from doorward.ops.placement import is_bundle, local_identities, standby_units
from doorward.shared.site.folder import (
    ADMIN,
    ALERTS,
    BACKUP,
    CONSOLE,
    HOME_ASSISTANT,
    JSON_FEED,
    METRICS,
    STANDBY_FOLDER,
    Site,
)
from doorward.shared.site.health import Health
from doorward.shared.site.units import BROKER_START_S, START_S, Unit, units_of

OPTIONAL_START_S = 60.0
STOP_S = 5.0
WATCH_S = 0.25
RESTART_S = 2.0
"""The least time between two starts of one service."""
OPTIONAL_RESTART_S = 15.0
"""What that grows to for an optional service that keeps failing, since each start takes processor time from doors."""
OPTIONAL = frozenset(
    identity.service for identity in (CONSOLE, JSON_FEED, METRICS, HOME_ASSISTANT, BACKUP, ALERTS)
)
"""The services that doors open without."""
LOG_BYTES = 10_000_000
LOG_TAIL_BYTES = 4000

log = structlog.get_logger()


BROKER = Unit("broker")


def core_units(site: Site) -> list[Unit]:
    """The services that the settings call for, but for the console, as far as they belong on this machine."""
    brokers = [BROKER] * (site.settings.broker.kind == "embedded")
    return brokers + units_of(site, *local_identities(site)) + standby_units(site)


def _is_optional(unit: Unit) -> bool:
    """A door opens without its standby too, for as long as it has its PC."""
    return unit.service in OPTIONAL or unit.of_standby


@contextmanager
def only_supervisor(site: Site) -> Iterator[None]:
    """Refuses a second `up` of a site, which would find the first one's broker and double every service on it."""
    with (site.folder / ".up").open("w") as marker:
        try:
            fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Problem(f"{site.folder} is already up") from None
        yield


class Supervisor:
    """Runs services, each with its own file in the site's `logs`. Entering it returns once every one is up.

    A service that doors need and that cannot start stops them all. An optional one is listed in `failures`, and
    tried again until it starts. So is a standby's, which nothing waits for.
    """

    def __init__(self, site: Site, units: Iterable[Unit]) -> None:
        self._site, self._units = site, list(units)
        self.processes: dict[Unit, subprocess.Popen[bytes]] = {}
        self._started_at: dict[Unit, float] = {}
        self._pause_s = dict.fromkeys(self._units, RESTART_S)
        self.failures: dict[Unit, str] = {}
        """The optional services that are down, each with the last line of its log."""
        self._stopping = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="supervisor", daemon=True)
        self.bus = None if is_bundle(site) else site.bus(ADMIN)
        self.health = Health(self.bus) if self.bus else LocalHealth(site)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.callback(self._stop_all)
            self._reach_broker(stack)
            services = [unit for unit in self._units if unit != BROKER]
            for unit in services:
                self._start(unit)
            for unit in (unit for unit in services if not _is_optional(unit)):
                self._require(unit, partial(self._is_up, unit), START_S)
            self._watcher.start()
            stack.callback(self._watcher.join)
            stack.callback(self._stopping.set)
            optional = [unit for unit in services if unit.service in OPTIONAL]
            _wait_until(lambda: all(u in self.failures or self._is_up(u) for u in optional), OPTIONAL_START_S)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def log_path(self, unit: Unit) -> Path:
        return self._site.folder / "logs" / f"{unit.name}.log"

    def _start(self, unit: Unit) -> None:
        self._started_at[unit] = time.monotonic()
        # -P: a folder named doorward in the working directory must not be imported in our place.
        command = [sys.executable, "-P", "-m", "doorward.cli", "run", unit.service, *unit.options]
        folder = self._site.folder / STANDBY_FOLDER if unit.of_standby else self._site.folder
        self.log_path(unit).parent.mkdir(mode=0o700, exist_ok=True)
        with self.log_path(unit).open("ab") as output:
            self.processes[unit] = subprocess.Popen(
                [*command, "--site", str(folder), "--supervised"],
                stdin=subprocess.PIPE,  # It closes even if this process is killed, and the child then stops.
                stdout=output,
                stderr=output,
                start_new_session=True,  # Ctrl-C comes here alone, so that services stop in order.
                env={**os.environ, **dict(unit.environment)},
            )

    def _reach_broker(self, stack: ExitStack) -> None:
        broker, bus = self._site.settings.broker, self.bus
        if BROKER in self._units:
            self._start(BROKER)
            self._require(BROKER, lambda: answers(broker.host, broker.port), BROKER_START_S)
        if bus:
            stack.enter_context(bus)
            if BROKER in self._units:
                self._require(BROKER, lambda: bus.connected, BROKER_START_S)
            bus.wait_connected()

    def _is_up(self, unit: Unit) -> bool:
        """A device's fault does not hold up the start: it may be plugged in later."""
        if unit.of_standby and isinstance(self.health, LocalHealth):
            return self.health.heard(*unit.key) is not None  # A matcher is "starting" until the PC is back.
        return self.health.status(unit.service, unit.instance).state not in ("offline", "starting")

    def _require(self, unit: Unit, has_started: Callable[[], bool], within_s: float) -> None:
        def has_started_and_none_died() -> bool:
            for other, process in self.processes.items():
                if not _is_optional(other) and process.poll() is not None:
                    raise Problem(f"{other.service} could not start: {self._last_log_line(other)}")
            return has_started()

        if not _wait_until(has_started_and_none_died, within_s):
            raise Problem(f"{unit.service} did not start in {within_s:g} s; see {self.log_path(unit)}")

    def _last_log_line(self, unit: Unit) -> str:
        with self.log_path(unit).open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - LOG_TAIL_BYTES, 0))
            return ["", *file.read().decode(errors="replace").splitlines()][-1].removeprefix("error: ")

    def _watch(self) -> None:
        while not self._stopping.wait(WATCH_S):
            for unit in self._units:
                try:
                    self._restart_if_ended(unit)
                    self._rotate(self.log_path(unit))
                except OSError as error:
                    log.warning("could not look after a service", unit=unit.name, why=str(error))

    def _restart_if_ended(self, unit: Unit) -> None:
        process = self.processes[unit]
        if process.poll() is None:
            if unit in self.failures and self._is_up(unit):
                del self.failures[unit]
                self._pause_s[unit] = RESTART_S
            return
        if _is_optional(unit):
            code = process.returncode
            self.failures[unit] = f"ended by signal {-code}" if code < 0 else self._last_log_line(unit)
        if time.monotonic() - self._started_at[unit] > self._pause_s[unit]:
            if _is_optional(unit):
                self._pause_s[unit] = min(2 * self._pause_s[unit], OPTIONAL_RESTART_S)
            else:
                log.warning("restarting", unit=unit.name, exit_code=process.returncode)
            process.communicate()
            self._start(unit)

    @staticmethod
    def _rotate(path: Path) -> None:
        if path.exists() and path.stat().st_size > LOG_BYTES:
            path.with_suffix(".old").write_bytes(path.read_bytes())
            os.truncate(path, 0)

    def _stop_all(self) -> None:
        # The broker goes last, so that the others can say that they stopped.
        services = [process for unit, process in self.processes.items() if unit.service != BROKER.service]
        for group in (services, [process for process in self.processes.values() if process not in services]):
            for process in group:
                process.terminate()
            for process in group:
                try:
                    process.communicate(timeout=STOP_S)
                except subprocess.TimeoutExpired:
                    process.kill()
                    process.wait()


def _wait_until(condition: Callable[[], bool], timeout_s: float) -> bool:
    give_up_at = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > give_up_at:
            return False
        time.sleep(0.02)
    return True
