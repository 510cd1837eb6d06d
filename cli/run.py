"""Starts one service, or all of a site."""

import logging
import os
import signal
import threading
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from doorward.cli.options import SITE, DoorName, SiteFolder

if TYPE_CHECKING:
    from doorward.ops.supervisor import Supervisor

NO_STANDBY = "WARNING, this door cannot rely on deciding without its PC: "


def run(
    service: Annotated[str, typer.Argument(help="Such as registry, face-matcher, camera or broker.")],
    folder: SiteFolder = SITE,
    door: DoorName = None,
    algorithm: Annotated[str | None, typer.Option(help="For a matcher; by default the site's first.")] = None,
    instance: Annotated[str | None, typer.Option(help="A matcher replica's name in its status.")] = None,
    supervised: Annotated[bool, typer.Option(hidden=True)] = False,
    health_socket: Annotated[Path | None, typer.Option(hidden=True, envvar="DOORWARD_HEALTH_SOCKET")] = None,
) -> None:
    """Start one service."""
    from doorward.cli.health_socket import answer_until_stopped
    from doorward.cli.launch import launch, trouble_with
    from doorward.ops.placement import refuse_mixture
    from doorward.shared.site.folder import Site
    from doorward.shared.site.logs import start_logging

    _keep_libraries_to_one_thread(service)
    site = Site(folder)
    refuse_mixture(site)
    start_logging(service)
    stop_on_signals()
    if supervised:
        threading.Thread(target=_stop_when_orphaned, daemon=True).start()
    with suppress(KeyboardInterrupt), launch(site, service, door, algorithm, instance):
        if health_socket:
            answer_until_stopped(
                health_socket, partial(trouble_with, site, service, door, algorithm, instance)
            )
        else:
            wait_until_stopped()


def _keep_libraries_to_one_thread(service: str) -> None:
    """Services work at the same moment, and a library's spinning threads would take the cores from the others.

    Each library reads its variable when it is first imported. A camera works before the rest, so OpenCV may help it.
    """
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    if service.endswith("-matcher"):
        os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")


def up(folder: SiteFolder = SITE) -> None:
    """Start all of a site on this machine, and keep it running until Ctrl-C."""
    from concurrent.futures import ProcessPoolExecutor

    from doorward.bus.errors import Problem
    from doorward.cli.launch import extra_units, print_addresses
    from doorward.cli.news import News, OfflineNews
    from doorward.ops import mosquitto
    from doorward.ops.backup.schedule import NO_SCHEDULE
    from doorward.ops.certificates.renewal import renewing
    from doorward.ops.installed_names import check_names
    from doorward.ops.placement import is_bundle, require_standby
    from doorward.ops.provision import provision
    from doorward.ops.shared_devices import check_unshared
    from doorward.ops.standby import winding_up
    from doorward.ops.supervisor import Supervisor, core_units, only_supervisor
    from doorward.shared.site.folder import Site
    from doorward.shared.site.logs import start_logging

    start_logging("up", logging.WARNING)
    stop_on_signals()
    site = Site(folder)
    provision(site)
    with ProcessPoolExecutor(1) as apart:  # The checks load every driver, and this process must stay small.
        apart.submit(check_names, site, only_here=True).result()
        apart.submit(check_unshared, site).result()
    print(
        f"Starting; the services log to {folder / 'logs'}. A first start compiles the matchers.", flush=True
    )
    whole = not is_bundle(site)
    try:
        require_standby(site)
    except Problem as problem:
        print(f"{NO_STANDBY}{problem}", flush=True)
    with (
        suppress(KeyboardInterrupt),
        only_supervisor(site),
        renewing(site),
        winding_up(site),
        mosquitto.if_missing(site),
        ExitStack() as stack,
    ):
        supervisor = Supervisor(site, core_units(site) + (extra_units(site) if whole else []))
        if supervisor.bus:  # A door's own machine has none, and so shows no duress alarm.
            News(supervisor.bus, site.settings.timezone, typer.echo)
            OfflineNews(supervisor.bus, site.settings, typer.echo)
        stack.enter_context(supervisor)
        if whole:
            print_addresses(site)
            if not site.settings.backup and not site.settings.throwaway:
                print(f"Backups: {NO_SCHEDULE}.")
        print("Up. Ctrl-C stops everything.", flush=True)
        shown: dict[tuple[str, str], str] = {}
        while not threading.Event().wait(0.5):
            for key, state in _states(supervisor).items():
                if state != shown.get(key):
                    print(f"{key[0]} ({key[1]}): {state}", flush=True)
                    shown[key] = state


def _states(supervisor: "Supervisor") -> dict[tuple[str, str], str]:
    """What to say of each service and instance."""
    heard = {
        key: status.state + f": {status.detail}" * bool(status.detail)
        for key, status in supervisor.health.everyone().items()
    }
    return heard | {
        unit.key: NO_STANDBY * unit.of_standby + f"down, and tried again until it starts: {why}"
        for unit, why in supervisor.failures.copy().items()
    }


def stop_on_signals() -> None:
    """Makes SIGTERM and SIGHUP act like Ctrl-C, once: a second signal must not cut the cleaning up short."""
    stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def stop(*_: object) -> None:
        for number in stops:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in stops:
        if (number, signal.getsignal(number)) != (signal.SIGHUP, signal.SIG_IGN):  # As under nohup.
            signal.signal(number, stop)


def wait_until_stopped() -> None:
    # Python handles signals in the main thread only, and one may be delivered to another.
    while not threading.Event().wait(0.5):
        pass


def _stop_when_orphaned() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)
