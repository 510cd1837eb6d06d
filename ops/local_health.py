"""Who is up on this machine, for a door's Pi, none of whose keys may read statuses from the bus."""

import time

from doorward.bus.link import NO_ANSWER
from doorward.bus.reports import Status
from doorward.ops.placement import STANDBY_BROKER, local_identities
from doorward.shared.site.folder import Site
from doorward.shared.site.health_check import probe, probe_address
from doorward.shared.site.units import units_of

FIRST_TRY_S = 15.0
"""How long a service may wait for the broker's first answer, and still count as starting."""


class LocalHealth:
    """Asks this machine's services for their status directly, so it can tell why the broker is out of reach."""

    def __init__(self, bundle: Site) -> None:
        sides = [(bundle, local_identities(bundle))]
        if standby := bundle.standby:
            sides.append((standby, standby.identities()))
        self._addresses = {
            unit.key: probe_address(site.folder, identity.name, unit.instance)
            for site, identities in sides
            for identity in identities
            for unit in units_of(site, identity)
        }
        self._of_standby = [unit.key for unit in units_of(standby, *standby.identities())] if standby else []
        self._first_heard_at: dict[tuple[str, str], float] = {}

    def heard(self, service: str, instance: str) -> Status | None:
        """What a service says of itself. None if it is not running, or not yet."""
        if (service, instance) != STANDBY_BROKER.key:
            return probe(self._addresses[service, instance])
        # That its port answers proves nothing, since another program may hold it.
        clients = (self.heard(*key) for key in self._of_standby)
        is_in_use = any(status and status.state != "offline" for status in clients)
        return Status(state="ready", time=time.time()) if is_in_use else None

    def status(self, service: str, instance: str) -> Status:
        status = self.heard(service, instance)
        if not status or self._is_on_first_try((service, instance), status):
            return Status(state="starting", time=time.time())
        # Waiting cures neither a broker that is off nor a wrong clock, so they must not hold up a start.
        return status.model_copy(update={"state": "fault"}) if status.state == "offline" else status

    def everyone(self) -> dict[tuple[str, str], Status]:
        keys = [*self._addresses, *[STANDBY_BROKER.key] * bool(self._of_standby)]
        return {key: self.status(*key) for key in keys}

    def _is_on_first_try(self, key: tuple[str, str], status: Status) -> bool:
        waited_s = time.monotonic() - self._first_heard_at.setdefault(key, time.monotonic())
        return status.detail.startswith(NO_ANSWER) and waited_s < FIRST_TRY_S
