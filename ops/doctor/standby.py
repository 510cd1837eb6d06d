"""Checks, on a door's Pi, of all that it needs in order to decide alone."""

import time
from collections.abc import Iterator
from functools import partial

from doorward.bus.errors import Problem
from doorward.bus.identity import DirectoryFile, Role
from doorward.bus.link import answers
from doorward.bus.reports import Status
from doorward.ops import mosquitto_install
from doorward.ops.doctor.files import check_keys, check_matcher
from doorward.ops.doctor.finding import Finding, check
from doorward.ops.doctor.statuses import judge
from doorward.ops.local_health import LocalHealth
from doorward.ops.placement import STANDBY_BROKER, require_standby
from doorward.ops.standby import outboxes_with_rows
from doorward.services.registry import door_copy
from doorward.services.registry.standby.allowance import Allowance
from doorward.shared.site.folder import REGISTRY, Site, standby_identity
from doorward.shared.site.offline import HOUR_S
from doorward.shared.site.units import units_of

REACH_THE_PC = "start the door while it can reach its PC"


def check_standby(bundle: Site) -> Iterator[Finding]:
    if not (found := check("standby", partial(_folder, bundle))).ok:
        yield found
    if standby := bundle.standby:
        keys = check_keys(standby, standby.identities())
        yield from (Finding(False, f"standby's {one.subject}", one.text) for one in keys if not one.ok)
        yield from _check_services(bundle, standby)
        yield check("standby's copy", partial(_copy, bundle, standby))
        yield check("standby's hours", partial(_hours, standby))
    if count := sum(outboxes_with_rows(bundle).values()):
        advice = "" if standby else "; `doorward up` sends them"
        yield Finding(bool(standby), "standby's log", f"rows that wait for the PC: {count:,}{advice}")


def _folder(bundle: Site) -> str:
    require_standby(bundle)
    return "present"


def _check_services(bundle: Site, standby: Site) -> Iterator[Finding]:
    health, now = LocalHealth(bundle), time.time()
    yield check("standby's Mosquitto", partial(_broker, standby, health))
    for identity in standby.identities():
        for unit in units_of(standby, identity):
            status = health.heard(*unit.key) or Status(state="offline", detail="not running", time=now)
            yield judge(unit.key, status, now)
            if identity.role == Role.MATCHER:
                modality, name = identity.modalities[0], unit.instance
                yield check(f"{modality} algorithm {name}", partial(check_matcher, standby, modality, name))


def _broker(standby: Site, health: LocalHealth) -> str:
    broker = standby.settings.broker
    if health.heard(*STANDBY_BROKER.key):
        return f"answers at {broker.host}:{broker.port}"
    if answers(broker.host, broker.port):
        raise Problem(
            f"port {broker.port} answers, but no service of the standby has joined it;"
            " if another program holds it, change the door's standby_port"
        )
    mosquitto_install.require_program()
    raise Problem("installed, but not running; start the door with `doorward up`")


def _copy(bundle: Site, standby: Site) -> str:
    if not standby.copy_path.exists():
        raise Problem(f"there is none yet; {REACH_THE_PC}")
    door, parties = standby.door(None), DirectoryFile(bundle.directory_path).parties()
    copy = door_copy.read_signed(standby.copy_path.read_bytes(), door, parties[REGISTRY.name].verifier)
    party = parties[standby_identity(bundle.settings, door).name]
    if copy.made_for != door_copy.settings_digest(standby.settings, party):
        raise Problem("it was made for other settings than this bundle's; run `doorward doctor` on the PC")
    return f"number {copy.number}, signed by the registry; people: {len(copy.members):,}"


def _hours(standby: Site) -> str:
    hours = standby.settings.doors[standby.door(None)].offline_hours
    if not (left_s := Allowance(standby.allowance_path, hours * HOUR_S, now=0).left_s(now=0)):
        raise Problem(f"none of {hours:g} left; {REACH_THE_PC}")
    return f"{left_s / HOUR_S:.1f} of {hours:g} left"
