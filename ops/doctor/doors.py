"""Checks, from the PC, of the doors that run on other machines."""

import asyncio
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial

from doorward.bus import procedures as p
from doorward.bus.errors import Problem
from doorward.bus.reports import BundleDigest
from doorward.bus.standbys import Standby
from doorward.bus.topics import STATE
from doorward.ops.bundles import current_digest
from doorward.ops.doctor.finding import Finding, check
from doorward.ops.doctor.statuses import LISTEN_S
from doorward.ops.placement import read_placement
from doorward.shared.site.admin import administer
from doorward.shared.site.folder import ADMIN, Site
from doorward.shared.site.offline import HOUR_S


def check_bundles(site: Site, doors: Collection[str], online: Collection[str]) -> Iterator[Finding]:
    """Of the `doors` that were bundled. Those that are `online` say which bundle they run from."""
    away = [door for door in doors if door in read_placement(site).away]
    running: dict[str, BundleDigest | None] = {}
    with suppress(Problem):
        running = _ask_actuators(site, set(away).intersection(online))
    for door in away:
        yield check(f"bundle of {door}", partial(_bundle, site, door, running.get(door)))


def check_standbys(site: Site, doors: Collection[str], *, has_registry: bool) -> Iterator[Finding]:
    """Of the `doors` that have `offline_hours`."""
    wanted, away = (
        [door for door in doors if site.settings.doors[door].offline_hours],
        read_placement(site).away,
    )
    standbys: dict[str, Standby] = {}
    if wanted and has_registry:
        with suppress(Problem), administer(site) as admin:
            standbys = {one.door: one for one in asyncio.run(admin.ask(p.GET_STANDBYS, p.Nothing())).doors}
    for door in wanted:
        subject = f"standby of {door}"
        if door not in away:
            yield Finding(
                False, subject, f"offline_hours needs a Pi of its own; run `doorward bundle {door}`"
            )
        elif door in standbys:
            yield judge_standby(standbys[door])
        elif has_registry:
            yield Finding(False, subject, "the registry tells nothing of it; restart `doorward up`")
        else:
            hours = site.settings.doors[door].offline_hours
            yield Finding(False, subject, f"with no registry it is on its own, for at most {hours:g} hours")


def judge_standby(standby: Standby) -> Finding:
    subject, hours = f"standby of {standby.door}", f"{standby.seconds_left / HOUR_S:.1f} hours"
    faults = [f"the door is on its own, with {hours} left"] * standby.on_its_own
    if standby.on_its_own and not standby.has_heard:
        faults.append("it has not heard the latest changes")
    if standby.trouble:
        faults.append(standby.trouble)
    return Finding(not faults, subject, "; ".join(faults) or f"in touch; it may decide alone for {hours}")


def _ask_actuators(site: Site, doors: Collection[str]) -> dict[str, BundleDigest | None]:
    heard: dict[str, BundleDigest | None] = {}
    if doors:
        bus = site.bus(ADMIN)
        bus.subscribe(STATE, lambda state: heard.update({state.address["door"]: state.message.bundle}))
        with bus:
            bus.wait_connected()
            give_up_at = time.monotonic() + LISTEN_S
            while not all(door in heard for door in doors) and time.monotonic() < give_up_at:
                time.sleep(0.02)
    return {door: heard.get(door) for door in doors}


def _bundle(site: Site, door: str, running: BundleDigest | None) -> str:
    """The Pi's own word counts first, since a bundle that was made may never have been moved."""
    current, record = current_digest(site, door), read_placement(site).bundled.get(door)
    made = record.digest if record else None
    move = "copy it over the folder on its Pi, and restart the door"
    remake = f"run `doorward bundle {door}`, {move}"
    if not (known := running or made):
        raise Problem(f"nothing tells whether it is up to date, as its Pi does not say; {remake}")
    if stale := [part for part, digest in known if digest != getattr(current, part)]:
        remedy = f"a newer one was made here, so {move}" if made == current else remake
        raise Problem(f"out of date in its {' and '.join(stale)}; {remedy}")
    if running:
        return "its Pi runs from the current one"
    return "the last one made is current; its Pi is off or has an older release, so cannot say that it has it"
