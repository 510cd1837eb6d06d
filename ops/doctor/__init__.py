"""`doorward doctor`: checks all of a site that this machine can see, and says what to fix."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from doorward.bus.identity import Role, ServiceIdentity
from doorward.bus.reports import Status
from doorward.ops.backup.schedule import NO_SCHEDULE, check_backups
from doorward.ops.doctor.alerts import check_alerts
from doorward.ops.doctor.devices import check_devices
from doorward.ops.doctor.doors import check_bundles, check_standbys
from doorward.ops.doctor.files import check_keys, check_matcher
from doorward.ops.doctor.finding import Finding, check
from doorward.ops.doctor.records import check_records
from doorward.ops.doctor.standby import check_standby
from doorward.ops.doctor.statuses import judge, listen
from doorward.ops.installed_names import check_names
from doorward.ops.placement import is_bundle, local_identities, refuse_lookalike
from doorward.ops.shared_devices import check_unshared
from doorward.shared.site.folder import ADMIN, BACKUP, CONSOLE, JSON_FEED, MAIN, REGISTRY, Site
from doorward.shared.site.health import Key, status_of
from doorward.shared.site.health_check import probe, probe_address
from doorward.shared.site.units import Unit, units_of


def examine(site: Site, door: str | None, extra_units: Callable[[Site], list[Unit]]) -> Iterator[Finding]:
    """Runs every check; with a `door`, on no other door. `extra_units` gives the optional services of `up`."""
    yield (settings := check("settings", lambda: f"doors {', '.join(site.settings.doors)}"))
    if not settings.ok:
        return
    refuse_lookalike(site)
    yield (names := check("modalities and sources", partial(_names, site)))
    if names.ok and len(site.settings.doors) > 1:
        yield check("devices", partial(_unshared, site))
    whole = not is_bundle(site)
    here = _for_door(local_identities(site), door)
    identities = _for_door(site.identities(), door) if whole else here
    yield from check_keys(site, [*[ADMIN, CONSOLE, JSON_FEED] * whole, *identities])
    if whole:
        yield from check_records(site)
        yield from check_alerts(site)
        yield check(
            "backups", lambda: check_backups(site, time.time()) if site.settings.backup else NO_SCHEDULE
        )

    units = units_of(site, *identities) + extra_units(site) * whole
    expected = [(unit.service, unit.instance) for unit in units]
    statuses: dict[Key, Status] = {}
    yield (broker := check("broker", partial(_reach_broker, site, here, expected, statuses)))
    statuses |= _probe_local(site, here)
    now = time.time()
    # With no broker, that each service is offline is no news.
    absent = Status(state="offline", detail="not running", time=now) if broker.ok else None
    for key in expected:
        status = status_of(key, expected, statuses) or absent
        if status and (key[0], status.state) != (BACKUP.service, "fault"):  # That fault was told above.
            yield judge(key, status, now)
    for identity in here:
        yield from _check_directly(site, identity, expected, statuses)
    yield from _check_other_machines(site, door, statuses) if whole else check_standby(site)


def _names(site: Site) -> str:
    check_names(site)
    return "installed here, or left to another machine"


def _unshared(site: Site) -> str:
    check_unshared(site)
    return "no two doors on this machine share one"


def _check_other_machines(site: Site, door: str | None, statuses: dict[Key, Status]) -> Iterator[Finding]:
    doors = [door] if door else list(site.settings.doors)
    online = {key for key, status in statuses.items() if status.state != "offline"}
    yield from check_bundles(site, doors, [one for one in doors if ("door-actuator", one) in online])
    yield from check_standbys(site, doors, has_registry=(REGISTRY.service, MAIN) in online)


def _for_door(identities: list[ServiceIdentity], door: str | None) -> list[ServiceIdentity]:
    return [identity for identity in identities if door is None or identity.door in (None, door)]


def _reach_broker(
    site: Site, here: Sequence[ServiceIdentity], expected: list[Key], statuses: dict[Key, Status]
) -> str:
    if is_bundle(site):
        with site.bus(here[0]) as bus:
            bus.wait_connected()
    else:
        statuses |= listen(site, expected)
    broker = site.settings.broker
    return f"answers at {broker.host}:{broker.port}" + " with TLS" * broker.tls


def _probe_local(site: Site, identities: Sequence[ServiceIdentity]) -> dict[Key, Status]:
    """Asks this machine's services directly. That needs no broker, and is all that a door's own keys allow."""
    return {
        (unit.service, unit.instance): status
        for identity in identities
        for unit in units_of(site, identity)
        if (status := probe(probe_address(site.folder, identity.name, unit.instance)))
    }


def _check_directly(
    site: Site, identity: ServiceIdentity, expected: list[Key], statuses: dict[Key, Status]
) -> Iterator[Finding]:
    """A service that is running holds its device, and has told of it. One in a container has its own models."""
    for unit in units_of(site, identity):
        status = status_of((unit.service, unit.instance), expected, statuses)
        runs_here = probe(probe_address(site.folder, identity.name, unit.instance)) is not None
        stopped = not runs_here and (status is None or status.state == "offline")
        if identity.door and stopped:
            yield from check_devices(site, identity)
        elif identity.role == Role.MATCHER and (stopped or runs_here):
            modality, name = identity.modalities[0], unit.instance
            yield check(f"{modality} algorithm {name}", partial(check_matcher, site, modality, name))
