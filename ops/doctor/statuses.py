"""What the services say of themselves."""

import time
from collections.abc import Collection
from functools import partial

from doorward.bus.client import HEARTBEAT_S
from doorward.bus.reports import Status
from doorward.ops.doctor.finding import Finding
from doorward.shared.site.folder import ADMIN, Site
from doorward.shared.site.health import Health, Key

LISTEN_S = 0.5
"""Statuses are retained, so they come at once or not at all."""
CLOCK_SLACK_S = 30.0


def listen(site: Site, expected: Collection[Key]) -> dict[Key, Status]:
    """The status of each that is expected and of any other heard. Raises if the broker is out of reach."""
    bus = site.bus(ADMIN)
    health = Health(bus)
    with bus:
        bus.wait_connected()
        give_up_at = time.monotonic() + LISTEN_S
        while not set(expected) <= set(health.everyone()) and time.monotonic() < give_up_at:
            time.sleep(0.02)
    return {key: health.status(*key) for key in expected} | health.everyone()


def judge(key: Key, status: Status, now: float) -> Finding:
    subject = f"{key[0]} ({key[1]})"
    fault = partial(Finding, False, subject)
    ahead_s = status.time - now
    if status.state == "offline":
        return fault(f"offline ({status.detail}); start it, or see its log for why it stopped")
    if status.state != "ready" or status.detail:
        return fault(f"{status.state}: {status.detail or 'give it a minute, then see its log'}")
    if abs(ahead_s) > CLOCK_SLACK_S + HEARTBEAT_S:
        drift = f"{abs(ahead_s):,.0f} s {'ahead of' if ahead_s > 0 else 'behind'} this machine's"
        return fault(f"its clock is {drift}; on both, run `timedatectl set-ntp true`")
    return Finding(True, subject, "ready")
